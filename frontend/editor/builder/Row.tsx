import { InlineLabel, Stack } from '@grafana/ui';
import type { ReactNode } from 'react';

export function Row({ label, children }: { label: string; children: ReactNode }) {
  return (
    <Stack gap={0} alignItems="flex-start" role="group" aria-label={label}>
      <InlineLabel width={12} as="span">
        {label}
      </InlineLabel>
      <Stack gap={0.5} alignItems="center" wrap="wrap">
        {children}
      </Stack>
    </Stack>
  );
}

/** A word between two inputs of a row. */
export function Word({ children }: { children: string }) {
  return (
    <InlineLabel width="auto" as="span" transparent>
      {children}
    </InlineLabel>
  );
}
