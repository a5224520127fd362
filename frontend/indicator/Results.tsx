import { Alert, Stack, Text } from '@grafana/ui';
import type { Advice, Check } from '../types';
import { Disclosure } from '../ui/Disclosure';
import { Sql } from '../ui/Sql';
import { durationText } from './text';

export function CheckResult({ check }: { check: Check }) {
  const difference = check.largestDifference;
  return (
    <Alert
      severity={check.agrees ? 'success' : 'error'}
      title={check.agrees ? 'Agrees with raw' : 'Differs from raw'}
      bottomSpacing={0}
    >
      <div>{check.message}</div>
      <Stack columnGap={3} wrap="wrap">
        {typeof difference === 'number' && <span>Largest difference: {Number(difference.toPrecision(3))}</span>}
        <span>Accelerated: {durationText(check.acceleratedMs)}</span>
        <span>Raw: {durationText(check.rawMs)}</span>
      </Stack>
    </Alert>
  );
}

export function AdviceResult({ advice }: { advice: Advice }) {
  return (
    <Stack direction="column" role="region" aria-label="Suggested rollups">
      {advice.message && <Text color="secondary">{advice.message}</Text>}
      {advice.proposals.map(({ table, summary, ddl, undo }) => (
        <Stack key={table} direction="column" gap={0.5}>
          <Text weight="medium">{table}</Text>
          <Text color="secondary">{summary}</Text>
          <Sql>{ddl}</Sql>
          <Disclosure summary="How to undo it">
            <Sql>{undo}</Sql>
          </Disclosure>
        </Stack>
      ))}
    </Stack>
  );
}
