import { css } from '@emotion/css';
import type { DataFrame, GrafanaTheme2 } from '@grafana/data';
import { Alert, Badge, Button, Icon, Stack, Text, useStyles2 } from '@grafana/ui';
import type { ReactNode } from 'react';
import type { Api } from '../api';
import type { Indicator, Run } from '../types';
import { Disclosure } from '../ui/Disclosure';
import { Sql } from '../ui/Sql';
import { useAction } from '../ui/useAsync';
import { indicatorOf } from './frames';
import { RangeStrip } from './RangeStrip';
import { AdviceResult, CheckResult } from './Results';
import { intervalText, listText } from './text';
import { Verdicts } from './Verdicts';

interface Props {
  api: Api;
  frame: DataFrame;
  /** What was run, for a frame that does not say so itself. */
  fallbackRun?: Run;
  expanded?: boolean;
}

/** How an answer was made, and why. */
export function IndicatorView({ api, frame, fallbackRun, expanded }: Props) {
  const styles = useStyles2(getStyles);
  const indicator = indicatorOf(frame);
  if (!indicator) {
    return null;
  }
  const { accelerated, rollups, notes = [], minIntervalSeconds, run = fallbackRun } = indicator;
  const sql = frame.meta?.executedQueryString;
  const headline = (
    <>
      <Badge
        icon="bolt"
        color={accelerated ? 'green' : 'orange'}
        text={accelerated ? 'Accelerated' : 'Not accelerated'}
      />
      <span className={styles.sentence}>{sentence(indicator)}</span>
    </>
  );

  return (
    <section className={styles.box} aria-label="Acceleration">
      {/* A check or a suggestion holds for one query, and outlives a refresh of it. */}
      <Headline key={JSON.stringify([run?.query, accelerated])} api={api} run={run} accelerated={accelerated}>
        {headline}
      </Headline>
      <RangeStrip indicator={indicator} run={run} />
      {minIntervalSeconds !== undefined && (
        <Note>
          A rollup would fit an interval of {intervalText(minIntervalSeconds)} or a multiple of it. Set that as the
          panel&apos;s Min interval, or turn on Snap interval.
        </Note>
      )}
      {notes.map(({ message, warning }) => (
        <Note key={message} warning={warning}>
          {message}
        </Note>
      ))}
      <div>
        {rollups.length > 0 && (
          <Disclosure summary={`Rollups: ${tally(indicator)}`} initiallyOpen={expanded}>
            <Verdicts api={api} verdicts={rollups} timeZone={run?.query.meta?.timezone} />
          </Disclosure>
        )}
        {sql && (
          <Disclosure summary="SQL that ran">
            <Sql>{sql}</Sql>
          </Disclosure>
        )}
      </div>
    </section>
  );
}

function Headline(props: { api: Api; run?: Run; accelerated: boolean; children: ReactNode }) {
  const { api, run, accelerated, children } = props;
  const [result, start] = useAction<ReactNode>(async () => {
    if (!run) {
      return null;
    }
    return accelerated ? <CheckResult check={await api.check(run)} /> : <AdviceResult advice={await api.advice(run)} />;
  });
  const action = accelerated ? 'Check against raw' : 'Suggest a rollup';
  return (
    <>
      <Stack alignItems="center" wrap="wrap">
        {children}
        {run && (
          <Button
            size="sm"
            variant="secondary"
            icon={result.loading ? 'spinner' : accelerated ? 'check-circle' : 'layer-group'}
            disabled={result.loading}
            onClick={start}
          >
            {action}
          </Button>
        )}
      </Stack>
      {result.value}
      {result.error && (
        <Alert title={`${action} failed`} bottomSpacing={0}>
          {result.error}
        </Alert>
      )}
    </>
  );
}

function Note({ warning, children }: { warning?: boolean; children: ReactNode }) {
  return (
    <Text color={warning ? 'warning' : 'secondary'}>
      <Icon name={warning ? 'exclamation-triangle' : 'info-circle'} title={warning ? 'Warning' : 'Note'} /> {children}
    </Text>
  );
}

function sentence({ accelerated, reason, rollups }: Indicator): string {
  const used = new Set(rollups.filter(({ status }) => status === 'used').map(({ table }) => table));
  return accelerated ? `Answered from ${listText([...used])}.` : (reason?.message ?? 'Answered from raw rows.');
}

function tally({ rollups }: Indicator): string {
  return ['used', 'skipped', 'incompatible']
    .map((status) => ({ status, count: rollups.filter((rollup) => rollup.status === status).length }))
    .filter(({ count }) => count > 0)
    .map(({ status, count }) => `${count} ${status}`)
    .join(', ');
}

const getStyles = (theme: GrafanaTheme2) => ({
  box: css({
    display: 'flex',
    flexDirection: 'column',
    gap: theme.spacing(1),
    padding: theme.spacing(1.5, 1.5, 1),
    border: `1px solid ${theme.colors.border.weak}`,
    borderRadius: theme.shape.radius.default,
  }),
  sentence: css({ flex: '1 1 240px' }),
});
