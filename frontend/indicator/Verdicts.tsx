import { css } from '@emotion/css';
import type { IconName } from '@grafana/data';
import { Badge, type BadgeColor, Text } from '@grafana/ui';
import { useCallback } from 'react';
import type { Api } from '../api';
import type { Verdict } from '../types';
import { Disclosure } from '../ui/Disclosure';
import { useAsync } from '../ui/useAsync';
import { RollupFacts } from './RollupFacts';
import { countText } from './text';

const STATUSES: Record<Verdict['status'], { text: string; color: BadgeColor; icon: IconName }> = {
  used: { text: 'Used', color: 'green', icon: 'check' },
  skipped: { text: 'Skipped', color: 'blue', icon: 'forward' },
  incompatible: { text: 'Incompatible', color: 'orange', icon: 'times' },
};

interface Props {
  api: Api;
  verdicts: Verdict[];
  timeZone?: string;
}

/** Every rollup of the table, and what became of it in this answer. */
export function Verdicts({ api, verdicts, timeZone }: Props) {
  const { value, error } = useAsync(useCallback(() => api.rollups(), [api]));
  return verdicts.map(({ table, status, estimatedRows, reason }, index) => {
    const rollup = value?.rollups.find((candidate) => candidate.table === table);
    const estimate =
      estimatedRows === undefined ? '' : `About ${countText(estimatedRows)} ${estimatedRows === 1 ? 'row' : 'rows'}.`;
    const summary = (
      <>
        <span className={styles.status}>
          <Badge {...STATUSES[status]} />
        </span>
        <span className={styles.words}>
          <Text weight="medium">{table}</Text>
          <Text color="secondary">{`${estimate} ${reason?.message ?? ''}`}</Text>
        </span>
      </>
    );
    return (
      <Disclosure key={`${table} ${index}`} summary={summary}>
        {rollup ? (
          <RollupFacts rollup={rollup} timeZone={timeZone} />
        ) : (
          <Text color="secondary">{error ?? (value ? 'The server no longer lists it.' : 'Loading…')}</Text>
        )}
      </Disclosure>
    );
  });
}

const styles = {
  status: css({ flex: '0 0 108px' }),
  words: css({ display: 'flex', flexWrap: 'wrap', columnGap: 12 }),
};
