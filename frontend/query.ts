import { Format, type Builder, type Query } from './types';

export const EMPTY_BUILDER: Builder = { table: '', measures: [{ aggregate: 'count' }] };

/** The official plugin's builder queries have no `builder`; they run, and open, as their SQL. */
export function activeBuilder(query: Query): Builder | undefined {
  const { editorType, builder } = query;
  if (editorType !== 'builder' || !builder) {
    return undefined;
  }
  // The backend reads no measures as a count.
  return builder.measures?.length ? builder : { ...builder, measures: EMPTY_BUILDER.measures };
}

export function isBlank(query: Query): boolean {
  const builder = activeBuilder(query);
  return !(builder ? builder.table : query.rawSql?.trim());
}

export function hasStep(builder: Builder): boolean {
  return Boolean(builder.timeColumn) && builder.step !== 'none';
}

/** The format follows the step, unless it was chosen since the step last came or went. */
export function withBuilder(query: Query, builder: Builder): Query {
  const before = activeBuilder(query);
  const keepsFormat = !builder.table || (before?.table && hasStep(before) === hasStep(builder));
  const format = keepsFormat ? query.format : hasStep(builder) ? Format.TimeSeries : Format.Table;
  return { ...query, editorType: 'builder', builder, format };
}

/** Variables and annotations want plain rows. Their oldest saved form is a bare string. */
export function asTableQuery(saved: Query | string | undefined, refId: string): Query {
  const query = typeof saved === 'string' ? { rawSql: saved } : saved;
  return { ...query, refId, format: Format.Table };
}
