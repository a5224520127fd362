import { createContext } from 'react';
import type { Column, TableChoices } from '../../types';
import { marked, type Option } from '../../ui/Choice';

/** What the rows of the builder know of the chosen table. */
export interface Schema extends TableChoices {
  valuesOf: (key: string) => Promise<string[]>;
}

export const NO_CHOICES: TableChoices = { columns: [], timeColumn: null, measures: [], steps: [] };

export const SchemaContext = createContext<Schema>({ ...NO_CHOICES, valuesOf: async () => [] });

/** A rollup keeps its time in buckets, so that column is not accelerated as a key. */
export function keyOptions(columns: Column[]): Option[] {
  return columnOptions(columns.map((column) => (column.kind === 'time' ? { ...column, accelerated: false } : column)));
}

export function columnOptions(columns: Column[]): Option[] {
  return marked(columns.map(({ name, type, accelerated }) => ({ value: name, description: type, accelerated })));
}
