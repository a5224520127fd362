import { css, cx } from '@emotion/css';
import { dateTimeFormat, type GrafanaTheme2 } from '@grafana/data';
import { Tooltip, useStyles2 } from '@grafana/ui';
import { Fragment } from 'react';
import type { Indicator, Run } from '../types';
import { durationText, periodText } from './text';

/** Which table served which part of the range: a lane for each. */
export function RangeStrip({ indicator, run }: { indicator: Indicator; run?: Run }) {
  const styles = useStyles2(getStyles);
  const timeZone = run?.query.meta?.timezone;
  const ends = indicator.segments.flatMap(({ from, to }) => [from ?? run?.from, to ?? run?.to]);
  const known = ends.filter((end) => end !== undefined);
  const [start, end] = [Math.min(...known), Math.max(...known)];
  if (!(start < end)) {
    return null;
  }
  const percent = (ms: number) => `${(100 * ms) / (end - start)}%`;
  const tables = [...new Set(indicator.segments.map(({ table }) => table))];

  return (
    <div className={styles.strip} role="group" aria-label="Tables read over the range">
      {tables.map((table) => {
        const isRollup = indicator.rollups.some((rollup) => rollup.table === table);
        const parts = indicator.segments
          .filter((segment) => segment.table === table)
          .map(({ from, to, cached }) => ({ from: from ?? start, to: to ?? end, cached }));
        const length = (some: typeof parts) => some.reduce((sum, { from, to }) => sum + to - from, 0);
        const cachedLength = length(parts.filter(({ cached }) => cached));
        return (
          <Fragment key={table}>
            <span>
              {table} <span className={styles.quiet}>{isRollup ? 'rollup' : 'raw'}</span>
            </span>
            <div className={styles.lane}>
              {parts.map(({ from, to, cached }, index) => (
                <Tooltip key={index} content={periodText(from, to, timeZone) + (cached ? ', from the cache' : '')}>
                  <div
                    className={cx(styles.part, isRollup ? styles.rollup : styles.raw, cached && styles.cached)}
                    style={{ left: `min(${percent(from - start)}, 100% - 3px)`, width: percent(to - from) }}
                  />
                </Tooltip>
              ))}
            </div>
            <span className={styles.quiet}>
              {durationText(length(parts))}
              {cachedLength > 0 && `, ${cachedLength === length(parts) ? 'all' : durationText(cachedLength)} cached`}
            </span>
          </Fragment>
        );
      })}
      <div className={cx(styles.axis, styles.quiet)}>
        <span>{dateTimeFormat(start, { timeZone })}</span>
        <span>{dateTimeFormat(end, { timeZone })}</span>
      </div>
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  strip: css({
    ...theme.typography.bodySmall,
    display: 'grid',
    gridTemplateColumns: 'auto minmax(120px, 1fr) auto',
    alignItems: 'center',
    gap: theme.spacing(0.25, 1.5),
  }),
  lane: css({ position: 'relative', height: 12, background: theme.colors.action.hover }),
  part: css({ position: 'absolute', height: '100%', minWidth: 3 }),
  rollup: css({ backgroundColor: theme.visualization.getColorByName('green') }),
  raw: css({ backgroundColor: theme.visualization.getColorByName('orange') }),
  cached: css({
    backgroundImage: 'repeating-linear-gradient(135deg, transparent 0 4px, rgba(0, 0, 0, 0.25) 4px 6px)',
  }),
  axis: css({ gridColumn: 2, display: 'flex', justifyContent: 'space-between' }),
  quiet: css({ color: theme.colors.text.secondary }),
});
