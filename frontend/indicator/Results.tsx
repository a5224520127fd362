import { Alert, Stack, Text } from '@grafana/ui';
import type { Advice, Check } from '../types';
import { Disclosure } from '../ui/Disclosure';
import { Sql } from '../ui/Sql';
import { durationText } from './text';

export function CheckResult({ check }: { check: Check }) {
  const share = new Intl.NumberFormat('en', { style: 'percent', maximumSignificantDigits: 2 });
  // Below this, floats differ only by the order in which they were summed.
  const difference =
    check.largestDifference > 0 && check.largestDifference < 1e-9
      ? 'rounding only'
      : share.format(check.largestDifference);
  return (
    <Alert
      severity={check.agrees ? 'success' : 'error'}
      title={check.agrees ? 'Agrees with raw' : 'Differs from raw'}
      bottomSpacing={0}
    >
      <div>{check.message}</div>
      <Stack columnGap={3} wrap="wrap">
        <span>Largest difference: {difference}</span>
        <span>Accelerated: {durationText(check.acceleratedMs)}</span>
        <span>Raw: {durationText(check.rawMs)}</span>
      </Stack>
    </Alert>
  );
}

export function AdviceResult({ advice }: { advice: Advice }) {
  return (
    <Stack direction="column" role="region" aria-label="Suggested rollups">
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
      {advice.message && <Text color="secondary">{advice.message}</Text>}
    </Stack>
  );
}
