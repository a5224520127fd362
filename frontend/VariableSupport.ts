import {
  createDataFrame,
  CustomVariableSupport,
  type DataFrame,
  type DataQueryRequest,
  type DataQueryResponse,
  type Field,
  FieldType,
} from '@grafana/data';
import { map, type Observable, of } from 'rxjs';
import type { DataSource } from './datasource';
import { VariableEditor } from './editor/SqlOnlyEditors';
import { asTableQuery, isBlank } from './query';
import type { Query } from './types';

export class VariableSupport extends CustomVariableSupport<DataSource, Query> {
  editor = VariableEditor;

  constructor(private readonly datasource: DataSource) {
    super();
  }

  query(request: DataQueryRequest<Query>): Observable<DataQueryResponse> {
    const query = asTableQuery(request.targets[0], 'variable');
    if (isBlank(query)) {
      return of({ data: [] });
    }
    // Grafana sets `$__searchFilter` only once something has been typed.
    const scopedVars = { __searchFilter: { value: '' }, ...request.scopedVars };
    return this.datasource
      .query({ ...request, scopedVars, targets: [query] })
      .pipe(map((response) => ({ ...response, data: response.data.slice(0, 1).map(toOptions) })));
  }
}

/** The first column is the value and the second its label, unless `__value` and `__text` say otherwise. */
function toOptions({ fields }: DataFrame): DataFrame {
  const named = (name: string) => fields.find((field) => field.name === name);
  const value: Field | undefined = named('__value') ?? fields[0];
  const text = named('__text') ?? fields.find((field) => field !== value) ?? value;
  const rows = (value?.values ?? [])
    .map((cell, row) => [cell, text?.values[row] ?? cell])
    .filter(([cell]) => cell !== null && cell !== undefined);
  return createDataFrame({
    fields: ['value', 'text'].map((name, column) => ({
      name,
      type: FieldType.string,
      values: rows.map((row) => String(row[column])),
    })),
  });
}
