import { dateTimeFormat } from '@grafana/data';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['min', 60_000],
  ['s', 1000],
] as const;

export function durationText(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['ms', 1];
  return `${Number((ms / size).toFixed(size === 1 && ms >= 10 ? 0 : 1))} ${unit}`;
}

/** As Grafana's "Min interval" option takes it. */
export function intervalText(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => (seconds * 1000) % size === 0) ?? UNITS[3];
  return `${(seconds * 1000) / size}${unit[0]}`;
}

export function periodText(from: number, to: number, timeZone?: string): string {
  return `${dateTimeFormat(from, { timeZone })} to ${dateTimeFormat(to, { timeZone })}`;
}

export function countText(count: number): string {
  return new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format(count);
}

export function listText(items: string[]): string {
  return new Intl.ListFormat('en-GB').format(items);
}
