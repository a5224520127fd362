import type { DataFrame } from '@grafana/data';
import type { Indicator, Run } from '../types';

/** An answer's first frame carries the indicator. */
export function indicatorOf(frame: DataFrame): (Indicator & { run?: Run }) | undefined {
  const custom = frame.meta?.custom;
  return custom && Array.isArray(custom.segments) ? (custom as Indicator) : undefined;
}
