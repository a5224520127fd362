import type { TimeRange } from '@grafana/data';
import { Alert, Stack } from '@grafana/ui';
import { useCallback, useEffect, useMemo, useRef } from 'react';
import type { DataSource } from '../../datasource';
import { countText } from '../../indicator/text';
import { EMPTY_BUILDER } from '../../query';
import type { Builder, Measure, Table } from '../../types';
import { Choice, marked, type Option } from '../../ui/Choice';
import { useAsync } from '../../ui/useAsync';
import { resolveName, variableReferences } from '../../variables';
import { Filters } from './Filters';
import { Groups } from './Groups';
import { Measures } from './Measures';
import { Row, Word } from './Row';
import { columnOptions, NO_CHOICES, SchemaContext } from './schema';

const NO_TIME = ' none';
const STEPS = [
  { value: 'auto', label: 'Auto', description: "Grafana's interval, rounded up to a rollup's grain" },
  { value: 'none', label: 'None', description: 'Totals over the range' },
];

interface Props {
  datasource: DataSource;
  builder: Builder;
  range: TimeRange;
  onChange: (builder: Builder) => void;
}

export function BuilderEditor({ datasource: { api, defaultTable }, builder, range, onChange }: Props) {
  const database = resolveName(builder.database);
  const table = resolveName(builder.table);
  const databases = useAsync(useCallback(() => api.databases(), [api]));
  const tables = useAsync(useCallback(() => api.tables(database), [api, database]));
  const choices = useAsync(
    useMemo(() => (table ? () => api.columns(database, table) : undefined), [api, database, table]),
  );
  const error = databases.error ?? tables.error ?? choices.error;

  const latestRange = useRef(range);
  useEffect(() => {
    latestRange.current = range;
  });
  const valuesOf = useCallback(
    async (key: string) => {
      const { from, to } = latestRange.current;
      return (await api.values(key, { database, table, from: from.valueOf(), to: to.valueOf() })).values;
    },
    [api, database, table],
  );
  const schema = choices.value ?? NO_CHOICES;

  const change = (changes: Partial<Builder>) => onChange({ ...builder, ...changes });
  // What still applies to the new table is kept. If its columns cannot be read, the error shows below.
  const setTable = async (name: string) => {
    const { columns, timeColumn } = await api.columns(database, resolveName(name)).catch(() => NO_CHOICES);
    const exists = (key: string) => columns.some((column) => key === column.name || key.startsWith(`${column.name}[`));
    const measures = builder.measures.filter(
      ({ column, filters = [] }) => (!column || exists(column)) && filters.every(({ key }) => exists(key)),
    );
    const groups = builder.groups?.filter(({ key }) => exists(key));
    change({
      table: name,
      timeColumn: builder.timeColumn && exists(builder.timeColumn) ? builder.timeColumn : (timeColumn ?? undefined),
      measures: measures.length > 0 ? measures : EMPTY_BUILDER.measures,
      filters: builder.filters?.filter(({ key }) => exists(key)),
      groups,
      top: groups?.length && measures.length === builder.measures.length ? builder.top : undefined,
    });
  };
  const setMeasures = (measures: Measure[], removed = Infinity) => {
    const ranked = builder.top?.measure ?? 0;
    const measure = ranked === removed ? 0 : ranked > removed ? ranked - 1 : ranked;
    change({ measures, top: builder.top && { ...builder.top, measure } });
  };

  // A new query starts on the data source's default table, once.
  const start = useRef(!builder.table && !builder.database && defaultTable ? () => setTable(defaultTable) : undefined);
  useEffect(() => {
    void start.current?.();
    start.current = undefined;
  }, []);

  const steps = marked(schema.steps.map(({ step, accelerated }) => ({ value: step, accelerated })));
  const variables = variableReferences().map((value) => ({ value, group: 'Variables' }));

  return (
    <SchemaContext.Provider value={{ ...schema, valuesOf }}>
      <Stack direction="column" gap={0.5}>
        <Row label="From">
          <Choice
            label="Database"
            custom
            options={databases.value?.databases.map((value) => ({ value })) ?? []}
            value={builder.database ?? databases.value?.default}
            onChange={(name) => change({ database: name, table: '' })}
          />
          <Choice
            label="Table"
            custom
            minWidth={24}
            loading={tables.loading}
            options={marked(tables.value?.tables.map(tableOption) ?? [], 'Other tables')}
            value={builder.table}
            onChange={setTable}
          />
          {builder.table && (
            <>
              <Word>time</Word>
              <Choice
                label="Time column"
                options={[
                  { value: NO_TIME, label: 'None', description: 'Ignore the time range' },
                  ...columnOptions(schema.columns.filter(({ kind }) => kind === 'time')),
                ]}
                value={builder.timeColumn ?? NO_TIME}
                onChange={(name) => change({ timeColumn: name === NO_TIME ? undefined : name })}
              />
            </>
          )}
          {builder.table && builder.timeColumn && (
            <>
              <Word>step</Word>
              <Choice
                label="Step"
                custom
                minWidth={14}
                options={[...STEPS, ...steps, ...variables]}
                value={builder.step ?? 'auto'}
                onChange={(step) => change({ step })}
              />
            </>
          )}
        </Row>
        {builder.table && (
          <>
            <Row label="Measures">
              <Measures measures={builder.measures} onChange={setMeasures} />
            </Row>
            <Row label="Filters">
              <Filters noun="filter" filters={builder.filters} onChange={(filters) => change({ filters })} />
            </Row>
            <Row label="Group by">
              <Groups builder={builder} onChange={change} />
            </Row>
          </>
        )}
        {error && (
          <Alert title="The schema could not be read" bottomSpacing={0}>
            {error}
          </Alert>
        )}
      </Stack>
    </SchemaContext.Provider>
  );
}

function tableOption({ name, engine, rows, accelerated, rollup }: Table): Option {
  const description = rollup ? 'A rollup: pick its source instead' : rows === null ? engine : `${countText(rows)} rows`;
  return { value: name, description, accelerated };
}
