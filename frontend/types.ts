// What Grafana stores for this plugin, and what the backend answers.
import type { DataQuery, DataSourceJsonData } from '@grafana/schema';

export const Format = { TimeSeries: 0, Table: 1, Logs: 2, Trace: 3, Multi: 4 } as const;

/** A saved query. Fields that only the official plugin knows are carried along untouched. */
export interface Query extends DataQuery {
  editorType?: 'sql' | 'builder';
  rawSql?: string;
  builder?: Builder;
  format?: number | string;
  acceleration?: 'auto' | 'always' | 'off';
  cache?: boolean;
  snapInterval?: boolean;
  meta?: { timezone?: string };
  adhocFilters?: Filter[];
  variables?: Variables;
}

export type Variables = Record<string, { value: string | string[]; all?: boolean }>;

export interface Builder {
  database?: string;
  table: string;
  timeColumn?: string;
  measures: Measure[];
  filters?: Filter[];
  groups?: Array<{ key: string; alias?: string }>;
  top?: { count: number; measure?: number; ascending?: boolean };
  step?: string;
}

export type Aggregate = 'count' | 'sum' | 'avg' | 'min' | 'max' | 'percentile' | 'distinct' | 'share';

export interface Measure {
  aggregate: Aggregate;
  column?: string;
  percentile?: number;
  exact?: boolean;
  filters?: Filter[];
  alias?: string;
}

export interface Filter {
  key: string;
  operator: string;
  value?: string;
  values?: string[];
  /** Older dashboards may join ad hoc filters with OR. */
  condition?: string;
}

/** Provisioning files may hold numbers and booleans as text. */
export type Flag = boolean | string;
export type Amount = number | string;

export interface Settings extends DataSourceJsonData {
  host?: string;
  /** What early versions of the official plugin called `host`. */
  server?: string;
  port?: Amount;
  protocol?: string;
  secure?: Flag;
  path?: string;
  username?: string;
  defaultDatabase?: string;
  defaultTable?: string;
  tlsSkipVerify?: Flag;
  tlsAuth?: Flag;
  tlsAuthWithCACert?: Flag;
  dialTimeout?: Amount;
  queryTimeout?: Amount;
  maxOpenConns?: Amount;
  httpHeaders?: Array<{ name: string; value: string; secure: boolean }>;
  customSettings?: Array<{ setting: string; value: string }>;
  forwardGrafanaHeaders?: Flag;
  oauthPassThru?: Flag;
  oauthPassThruAllowFallback?: Flag;
  rowLimit?: Amount;
  accelerationMode?: 'on' | 'shadow' | 'off';
  proofBudgetPercent?: Amount;
  cacheMegabytes?: Amount;
  excludedRollups?: string[];
  declaredCoverage?: Array<{ table: string; from?: string; to?: string }>;
}

export type Secrets = Record<string, string>;

export interface Reason {
  code: string;
  message: string;
}

export interface Segment {
  table: string;
  from: number | null;
  to: number | null;
  cached: boolean;
}

export interface Verdict {
  table: string;
  status: 'used' | 'skipped' | 'incompatible';
  estimatedRows?: number;
  reason?: Reason;
}

export interface Indicator {
  accelerated: boolean;
  segments: Segment[];
  rollups: Verdict[];
  reason?: Reason;
  notes?: Array<Reason & { warning: boolean }>;
  minIntervalSeconds?: number;
}

export interface Rollup {
  table: string;
  source: string;
  timeColumn: string | null;
  grain: string;
  dimensions: string[];
  measures: string[];
  filter: string | null;
  coverage: Array<{ from: number; to: number }>;
  refusal: Reason | null;
  refusedColumns: Array<{ column: string; reason: Reason }>;
}

export interface Table {
  name: string;
  engine: string;
  rows: number | null;
  accelerated: boolean;
  rollup: boolean;
}

export interface Column {
  name: string;
  type: string;
  kind: 'time' | 'number' | 'text' | 'map' | 'other';
  accelerated: boolean;
}

export interface TableChoices {
  columns: Column[];
  timeColumn: string | null;
  measures: Measure[];
  steps: Array<{ step: string; accelerated: boolean }>;
}

export interface Macro {
  name: string;
  arguments: string[];
  description: string;
}

/** A query with its variables looked up, and the range that it runs over. */
export interface Run {
  query: Query;
  from: number;
  to: number;
  intervalMs?: number;
}

export interface Check {
  agrees: boolean;
  /** As a share of the greater value. */
  largestDifference: number;
  acceleratedMs: number;
  rawMs: number;
  message: string;
}

export interface Advice {
  proposals: Array<{ table: string; summary: string; ddl: string; undo: string }>;
  message: string;
}

/** Where suggestions of keys and values should come from. */
export interface Suggest {
  database?: string;
  table?: string;
  source?: string;
  queries?: Query[];
  filters?: Filter[];
  from?: number;
  to?: number;
}
