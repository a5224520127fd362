import { toDataQueryError } from '@grafana/runtime';
import { useEffect, useState } from 'react';

export interface Outcome<T> {
  loading: boolean;
  value?: T;
  error?: string;
}

export function messageOf(error: unknown): string {
  return toDataQueryError(error).message ?? 'The request failed.';
}

/** The outcome of `load`, which runs again whenever its identity changes. Without one, nothing is loaded. */
export function useAsync<T>(load: (() => Promise<T>) | undefined): Outcome<T> {
  const [settled, setSettled] = useState<{ load: unknown; value?: T; error?: string }>();
  useEffect(() => {
    let wanted = true;
    load?.().then(
      (value) => wanted && setSettled({ load, value }),
      (error) => wanted && setSettled({ load, error: messageOf(error) }),
    );
    return () => {
      wanted = false;
    };
  }, [load]);
  return load && settled?.load === load ? { ...settled, loading: false } : { loading: Boolean(load) };
}

/** Like `useAsync`, for work that waits for a click. */
export function useAction<T>(action: () => Promise<T>): [Outcome<T>, () => void] {
  const [started, setStarted] = useState<() => Promise<T>>();
  return [useAsync(started), () => setStarted(() => () => action())];
}
