import { Input } from '@grafana/ui';
import { type ComponentProps, useState } from 'react';

type Props = Omit<ComponentProps<typeof Input>, 'value' | 'onChange'> & {
  value: string | number | undefined;
  onCommit: (text: string) => void;
};

/** An input that reports its text on Enter or on leaving, so that a query does not run on every key. */
export function LazyInput({ value, onCommit, ...rest }: Props) {
  const [typed, setTyped] = useState<string>();
  const commit = () => {
    setTyped(undefined);
    if (typed !== undefined && typed !== String(value ?? '')) {
      onCommit(typed.trim());
    }
  };
  return (
    <Input
      {...rest}
      value={typed ?? value ?? ''}
      onChange={(event) => setTyped(event.currentTarget.value)}
      onBlur={commit}
      onKeyDown={(event) => event.key === 'Enter' && commit()}
    />
  );
}
