import { css } from '@emotion/css';
import type { IconName } from '@grafana/data';
import { Button, Stack } from '@grafana/ui';
import type { ReactNode } from 'react';

type Render<T> = (item: T, change: (changes: Partial<T>) => void) => ReactNode;

interface Props<T> {
  /** What one item is called, for the buttons. */
  noun: string;
  items: T[];
  blank: T;
  keepOne?: boolean;
  onChange: (items: T[], removed?: number) => void;
  children: Render<T>;
  below?: Render<T>;
}

/** Rows that can be added, edited and removed. */
export function List<T>({ noun, items, blank, keepOne, onChange, children, below }: Props<T>) {
  const add = () => onChange([...items, blank]);
  if (items.length === 0) {
    return (
      <Button variant="secondary" icon="plus" onClick={add}>
        Add {noun}
      </Button>
    );
  }
  return (
    <Stack direction="column" gap={0.5}>
      {items.map((item, index) => {
        const change = (changes: Partial<T>) => onChange(items.with(index, { ...item, ...changes }));
        const remove = () => onChange(items.toSpliced(index, 1), index);
        return (
          <div key={index} role="group" aria-label={`${noun} ${index + 1}`}>
            <Stack gap={0.5} alignItems="center" wrap="wrap">
              {children(item, change)}
              {(items.length > 1 || !keepOne) && <RowButton icon="times" label={`Remove ${noun}`} onClick={remove} />}
              {index === items.length - 1 && <RowButton icon="plus" label={`Add ${noun}`} onClick={add} />}
            </Stack>
            {below?.(item, change)}
          </div>
        );
      })}
    </Stack>
  );
}

export function RowButton({ icon, label, onClick }: { icon: IconName; label: string; onClick: () => void }) {
  return (
    <Button variant="secondary" icon={icon} tooltip={label} aria-label={label} onClick={onClick} className={square} />
  );
}

const square = css({ width: 32, padding: 0, justifyContent: 'center' });
