import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { useStyles2 } from '@grafana/ui';
import { Fragment, type ReactNode } from 'react';
import type { Rollup } from '../types';
import { periodText } from './text';

/** What a rollup holds, as read from the server. */
export function RollupFacts({ rollup, timeZone }: { rollup: Rollup; timeZone?: string }) {
  const code = (items: string[]) => items.map((item) => <code key={item}>{item}</code>);
  const lines = (items: string[]) => items.map((item) => <p key={item}>{item}</p>);
  const coverage = rollup.coverage.map(({ from, to }) => periodText(from, to, timeZone));
  const facts: Array<[string, ReactNode[]]> = [
    ['Source', [rollup.source]],
    ['Grain', rollup.grain ? [rollup.grain] : []],
    ['Dimensions', code(rollup.dimensions)],
    ['Measures', code(rollup.measures)],
    ['Only rows where', code(rollup.filter ? [rollup.filter] : [])],
    ['Coverage', rollup.refusal ? [] : coverage.length > 0 ? lines(coverage) : ['Proven when a query first needs it']],
    ['Unusable columns', lines(rollup.refusedColumns.map(({ column, reason }) => `${column}: ${reason.message}`))],
  ];
  return (
    <dl className={useStyles2(style)}>
      {facts
        .filter(([, content]) => content.length > 0)
        .map(([name, content]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{content}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

const style = (theme: GrafanaTheme2) =>
  css({
    ...theme.typography.bodySmall,
    display: 'grid',
    gridTemplateColumns: 'max-content 1fr',
    alignItems: 'baseline',
    gap: theme.spacing(0.5, 2),
    margin: 0,
    dt: { color: theme.colors.text.secondary, fontWeight: 'normal' },
    dd: { display: 'flex', flexWrap: 'wrap', gap: theme.spacing(0.5), margin: 0 },
    p: { width: '100%', margin: 0 },
    code: { padding: theme.spacing(0, 0.5), whiteSpace: 'normal' },
  });
