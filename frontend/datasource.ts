import {
  type AdHocVariableFilter,
  type AnnotationSupport,
  type DataFrame,
  type DataQueryRequest,
  type DataQueryResponse,
  type DataSourceGetTagKeysOptions,
  type DataSourceGetTagValuesOptions,
  type DataSourceInstanceSettings,
  type MetricFindValue,
  type ScopedVars,
  type TimeRange,
} from '@grafana/data';
import { DataSourceWithBackend } from '@grafana/runtime';
import { map, type Observable } from 'rxjs';
import { Api } from './api';
import { AnnotationEditor } from './editor/SqlOnlyEditors';
import { indicatorOf } from './indicator/frames';
import { activeBuilder, asTableQuery, EMPTY_BUILDER, isBlank } from './query';
import { Format, type Filter, type Query, type Run, type Settings, type Suggest } from './types';
import { lookUpVariables, valueOf } from './variables';
import { VariableSupport } from './VariableSupport';

/** The parts of a request that decide what a query means. */
export type Context = Partial<Pick<DataQueryRequest, 'scopedVars' | 'filters' | 'timezone' | 'intervalMs'>> & {
  range: TimeRange;
};

const annotations: AnnotationSupport<Query> = {
  QueryEditor: AnnotationEditor,
  getDefaultQuery: () => ({ editorType: 'sql', rawSql: '' }),
  // The official plugin's early annotations kept their SQL in `rawQuery`.
  prepareAnnotation: (saved) =>
    saved.rawQuery && !saved.target?.rawSql ? { ...saved, target: asTableQuery(saved.rawQuery, 'Anno') } : saved,
  prepareQuery: ({ target }) => (target && !isBlank(target) ? asTableQuery(target, 'Anno') : undefined),
};

export class DataSource extends DataSourceWithBackend<Query, Settings> {
  readonly api: Api;
  readonly defaultTable?: string;

  constructor(settings: DataSourceInstanceSettings<Settings>) {
    super(settings);
    this.api = new Api(settings.uid);
    this.defaultTable = settings.jsonData.defaultTable;
    this.variables = new VariableSupport(this);
    this.annotations = annotations;
  }

  getDefaultQuery(): Partial<Query> {
    return { editorType: 'builder', builder: EMPTY_BUILDER, format: Format.TimeSeries };
  }

  /** Without this, Grafana clears a panel's queries when its data source changes to one of another type. */
  async importQueries(queries: Query[]): Promise<Query[]> {
    return queries.map((query) => ({
      ...(typeof query.rawSql === 'string' ? query : { ...this.getDefaultQuery(), refId: query.refId }),
      datasource: this.getRef(),
    }));
  }

  filterQuery(query: Query): boolean {
    return !query.hide && !isBlank(query);
  }

  getQueryDisplayText(query: Query): string {
    const builder = activeBuilder(query);
    return builder
      ? `${builder.measures.map(({ aggregate }) => aggregate).join(', ')} of ${builder.table}`
      : (query.rawSql ?? '');
  }

  query(request: DataQueryRequest<Query>): Observable<DataQueryResponse> {
    const targets = request.targets.map((query) => inTimezone(query, request.timezone));
    // Looked up now: by the time the answer comes, the variables may have moved on.
    const runs = new Map(targets.map((query) => [query.refId, this.toRun(query, request)]));
    return super.query({ ...request, targets }).pipe(
      map((response) => {
        response.data.forEach((frame: DataFrame) => linkToInspector(frame, runs.get(frame.refId ?? '')));
        return response;
      }),
    );
  }

  /** A query that left a dashboard, for Explore or an alert rule, keeps the values and filters that it left with. */
  applyTemplateVariables(query: Query, scopedVars: ScopedVars, filters: AdHocVariableFilter[] = []): Query {
    const builder = activeBuilder(query);
    const text = builder ? JSON.stringify(builder) : (query.rawSql ?? '');
    const variables = { ...query.variables, ...lookUpVariables(text, scopedVars) };
    const all = [...(query.adhocFilters ?? []), ...filters].map(toFilter);
    const adhocFilters = [...new Map(all.map((filter) => [JSON.stringify(filter), filter])).values()];
    return {
      ...query,
      ...(Object.keys(variables).length > 0 && { variables }),
      ...(adhocFilters.length > 0 && { adhocFilters }),
    };
  }

  /** Panels with an expression come this way instead of through `query`, so the time zone is filled in here too. */
  interpolateVariablesInQueries(queries: Query[], scopedVars: ScopedVars, filters?: AdHocVariableFilter[]): Query[] {
    const timezone = valueOf('__timezone', scopedVars)?.toString();
    return queries.map((query) => ({
      ...this.applyTemplateVariables(inTimezone(query, timezone), scopedVars, filters),
      datasource: this.getRef(),
    }));
  }

  toRun(query: Query, { range, scopedVars = {}, filters, timezone, intervalMs }: Context): Run {
    return {
      query: this.applyTemplateVariables(inTimezone(query, timezone), scopedVars, filters),
      from: range.from.valueOf(),
      to: range.to.valueOf(),
      intervalMs,
    };
  }

  async getTagKeys(options?: DataSourceGetTagKeysOptions<Query>): Promise<MetricFindValue[]> {
    const { keys } = await this.api.keys(this.toSuggest(options));
    const marked = keys.some(({ accelerated }) => accelerated);
    return keys.map(({ text, accelerated }) => ({
      text,
      ...(marked && { group: accelerated ? 'Accelerated' : 'From raw rows' }),
    }));
  }

  async getTagValues(options: DataSourceGetTagValuesOptions<Query>): Promise<MetricFindValue[]> {
    const { values } = await this.api.values(options.key, this.toSuggest(options));
    return values.map((text) => ({ text }));
  }

  private toSuggest(options?: DataSourceGetTagKeysOptions<Query>): Suggest {
    return {
      source: valueOf('clickhouse_adhoc_query')?.toString(),
      queries: options?.queries?.map((query) => this.applyTemplateVariables(query, {})),
      filters: options?.filters?.map(toFilter),
      from: options?.timeRange?.from.valueOf(),
      to: options?.timeRange?.to.valueOf(),
    };
  }
}

function toFilter({ key, operator, value, values, condition }: Filter): Filter {
  return { key, operator, value, values, condition };
}

function inTimezone(query: Query, zone: string | undefined): Query {
  if (zone === undefined) {
    return query;
  }
  const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const timezone = zone === '' || zone === 'browser' ? local : zone === 'utc' ? 'UTC' : zone;
  return { ...query, meta: { ...query.meta, timezone } };
}

/** The inspector is handed only frames, so they carry what was run. A click on a notice then opens its tab. */
function linkToInspector(frame: DataFrame, run: Run | undefined): void {
  if (frame.meta && indicatorOf(frame)) {
    frame.meta.custom = { ...frame.meta.custom, run };
    frame.meta.notices = frame.meta.notices?.map((notice) => ({ ...notice, inspect: 'meta' }));
  }
}
