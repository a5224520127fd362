import { Button, IconButton, Stack } from '@grafana/ui';
import type { ReactNode } from 'react';

interface Props<T> {
  /** What one item is called, for the buttons. */
  noun: string;
  items: T[];
  blank: T;
  onChange: (items: T[]) => void;
  children: (item: T, change: (changes: Partial<T>) => void, index: number) => ReactNode;
}

/** Rows that can be added, edited and removed. */
export function List<T>({ noun, items, blank, onChange, children }: Props<T>) {
  return (
    <Stack direction="column" gap={0.5} alignItems="flex-start">
      {items.map((item, index) => (
        <Stack key={index} gap={0.5} alignItems="center" wrap="wrap" role="group" aria-label={`${noun} ${index + 1}`}>
          {children(item, (changes) => onChange(items.with(index, { ...item, ...changes })), index)}
          <IconButton name="times" tooltip={`Remove ${noun}`} onClick={() => onChange(items.toSpliced(index, 1))} />
        </Stack>
      ))}
      <Button variant="secondary" fill="text" icon="plus" onClick={() => onChange([...items, blank])}>
        Add {noun}
      </Button>
    </Stack>
  );
}
