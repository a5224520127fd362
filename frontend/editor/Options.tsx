import { Button, InlineField, InlineSwitch, RadioButtonGroup, Stack, Text } from '@grafana/ui';
import { useId } from 'react';
import { activeBuilder } from '../query';
import { Format, type Query } from '../types';
import { Choice } from '../ui/Choice';

const FORMATS = [
  { value: Format.TimeSeries, label: 'Time series', description: 'Text columns name the series' },
  { value: Format.Table, label: 'Table', description: 'The rows as they are' },
  { value: Format.Logs, label: 'Logs', description: 'A time and a message per row' },
  { value: Format.Trace, label: 'Trace', description: 'A span per row' },
  { value: Format.Multi, label: 'Multi-frame', description: 'A frame per series' },
].map((format) => ({ ...format, value: String(format.value) }));

/** Other spellings that saved queries hold. */
const FORMAT_ALIASES: Record<string, number> = {
  256: Format.TimeSeries,
  time_series: Format.TimeSeries,
  timeseries: Format.TimeSeries,
  table: Format.Table,
  logs: Format.Logs,
  trace: Format.Trace,
  multi: Format.Multi,
};

const ACCELERATIONS = [
  { value: 'auto', label: 'Auto', description: 'Use a rollup where it is cheaper than raw' },
  { value: 'always', label: 'Always', description: 'Use a rollup that fits, even where raw is cheaper' },
  { value: 'off', label: 'Off', description: 'Send the SQL as written, with no cache' },
] as const;

interface Props {
  query: Query;
  onChange: (query: Query) => void;
}

export function Options({ query, onChange }: Props) {
  const id = useId();
  const { format = Format.TimeSeries, acceleration = 'auto', cache = true, snapInterval = false } = query;
  const off = acceleration === 'off';
  return (
    <Stack gap={0} columnGap={1} wrap="wrap">
      <InlineField label="Format" labelWidth={12}>
        <Choice
          label="Format"
          options={FORMATS}
          value={String(FORMAT_ALIASES[format] ?? format)}
          onChange={(value) => onChange({ ...query, format: Number(value) })}
        />
      </InlineField>
      <InlineField label="Acceleration">
        <RadioButtonGroup
          options={[...ACCELERATIONS]}
          value={acceleration}
          onChange={(value) => onChange({ ...query, acceleration: value })}
        />
      </InlineField>
      <InlineField label="Cache" tooltip="Reuse periods that have not changed since they were read." disabled={off}>
        <InlineSwitch id={`${id}cache`} value={cache && !off} onChange={() => onChange({ ...query, cache: !cache })} />
      </InlineField>
      {!activeBuilder(query) && (
        <InlineField
          label="Snap interval"
          tooltip="Round Grafana's interval up to a rollup's grain, where enough points remain."
        >
          <InlineSwitch
            id={`${id}snap`}
            value={snapInterval}
            onChange={() => onChange({ ...query, snapInterval: !snapInterval })}
          />
        </InlineField>
      )}
    </Stack>
  );
}

/** The values and filters that a query brought along from a dashboard. */
export function FixedValues({ query, onChange }: Props) {
  const variables = Object.entries(query.variables ?? {})
    .filter(([name]) => !name.includes(':'))
    .map(([name, { value, all }]) => `$${name} = ${all ? 'All' : [value].flat().join(', ')}`);
  const filters = (query.adhocFilters ?? []).map(
    ({ key, operator, value, values }) => `${key} ${operator} ${values?.join(', ') ?? value ?? ''}`,
  );
  const fixed = [...variables, ...filters];
  if (fixed.length === 0) {
    return null;
  }
  const clear = () => onChange({ ...query, variables: undefined, adhocFilters: undefined });
  return (
    <Stack alignItems="center">
      <Text color="secondary">Fixed values: {fixed.join('; ')}</Text>
      <Button size="sm" variant="secondary" onClick={clear}>
        Clear
      </Button>
    </Stack>
  );
}
