import { ConfirmModal, RadioButtonGroup, Text } from '@grafana/ui';
import { useRef, useState } from 'react';
import { activeBuilder, EMPTY_BUILDER, withBuilder } from '../query';
import type { Query } from '../types';
import { messageOf } from '../ui/useAsync';

const MODES = [
  { value: 'builder', label: 'Builder' },
  { value: 'sql', label: 'SQL' },
];

interface Props {
  query: Query;
  onChange: (query: Query) => void;
  builderAsSql: () => Promise<string>;
}

/** Both forms stay in the query, and SQL that someone wrote is replaced only when they say so. */
export function ModeSwitch({ query, onChange, builderAsSql }: Props) {
  const lastOpened = useRef<string>(undefined);
  const sqlFormat = useRef<Query['format']>(undefined);
  const [offered, setOffered] = useState<string>();
  const [error, setError] = useState<string>();
  const builder = activeBuilder(query);

  const keepSql = () => {
    setOffered(undefined);
    onChange({ ...query, editorType: 'sql', format: sqlFormat.current ?? query.format });
  };
  const openAs = (rawSql: string) => {
    setOffered(undefined);
    lastOpened.current = rawSql;
    onChange({ ...query, editorType: 'sql', rawSql });
  };
  const toSql = async () => {
    if (!builder?.table) {
      return keepSql();
    }
    const sql = await builderAsSql();
    const nothingToLose = !query.rawSql?.trim() || [sql, lastOpened.current].includes(query.rawSql);
    return nothingToLose ? openAs(sql) : setOffered(sql);
  };
  const change = (mode: string) => {
    setError(undefined);
    if (mode === 'sql') {
      toSql().catch((failure) => setError(messageOf(failure)));
    } else {
      sqlFormat.current = query.format;
      onChange(withBuilder(query, query.builder ?? EMPTY_BUILDER));
    }
  };

  return (
    <>
      <RadioButtonGroup size="sm" options={MODES} value={builder ? 'builder' : 'sql'} onChange={change} />
      {error && (
        <Text color="error" role="alert">
          {error}
        </Text>
      )}
      {offered !== undefined && (
        <ConfirmModal
          isOpen
          title="Replace your SQL?"
          body="This query already has SQL that differs from the builder's."
          confirmText="Use the builder's SQL"
          alternativeText="Keep my SQL"
          onConfirm={() => openAs(offered)}
          onAlternative={keepSql}
          onDismiss={() => setOffered(undefined)}
        />
      )}
    </>
  );
}
