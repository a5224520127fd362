import { createContext } from 'react';
import type { Column, TableChoices } from '../../types';
import { marked, type Option } from '../../ui/Choice';

/** What the rows of the builder know of the chosen table. */
export interface Schema extends TableChoices {
  valuesOf: (key: string) => Promise<string[]>;
}

export const NO_CHOICES: TableChoices = { columns: [], timeColumn: null, measures: [], steps: [] };

export const SchemaContext = createContext<Schema>({ ...NO_CHOICES, valuesOf: async () => [] });

export function columnOptions(columns: Column[]): Option[] {
  return marked(columns.map(({ name, type, accelerated }) => ({ value: name, description: type, accelerated })));
}
