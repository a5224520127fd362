import { MultiCombobox } from '@grafana/ui';
import { useContext, useMemo, useState } from 'react';
import type { Filter } from '../../types';
import { Choice, useHiddenLabel } from '../../ui/Choice';
import { List } from '../../ui/List';
import { useAsync } from '../../ui/useAsync';
import { variableReferences } from '../../variables';
import { keyOptions, SchemaContext } from './schema';

const OPERATORS = [
  ...['=', '!=', '<', '<=', '>', '>='].map((value) => ({ value, label: value })),
  { value: '=|', label: 'is one of' },
  { value: '!=|', label: 'is none of' },
  { value: '=~', label: 'matches regex' },
  { value: '!~', label: 'does not match' },
  ...['LIKE', 'NOT LIKE', 'ILIKE', 'NOT ILIKE', 'IS NULL', 'IS NOT NULL'].map((value) => ({
    value,
    label: value.toLowerCase(),
  })),
];

const takesList = (operator: string) => operator.endsWith('|');
const takesNothing = (operator: string) => operator.startsWith('IS ');

function isComplete({ key, operator, value, values }: Filter): boolean {
  return (
    key !== '' && (takesNothing(operator) || (takesList(operator) ? Boolean(values?.length) : value !== undefined))
  );
}

/** The values typed so far, in the form that `operator` takes. */
function withOperator({ value, values }: Filter, operator: string): Partial<Filter> {
  const all = takesNothing(operator) ? [] : (values ?? (value === undefined ? [] : [value]));
  return takesList(operator)
    ? { operator, value: undefined, values: all }
    : { operator, value: all[0], values: undefined };
}

interface Props {
  noun: string;
  filters: Filter[] | undefined;
  onChange: (filters: Filter[]) => void;
}

/** A row that is half filled in stays here, out of the query. */
export function Filters({ noun, filters = [], onChange }: Props) {
  const { columns } = useContext(SchemaContext);
  const [drafts, setDrafts] = useState(filters);
  const matchesQuery = (rows: Filter[]) => JSON.stringify(rows.filter(isComplete)) === JSON.stringify(filters);
  const changeRows = (rows: Filter[]) => {
    setDrafts(rows);
    if (!matchesQuery(rows)) {
      onChange(rows.filter(isComplete));
    }
  };
  return (
    <List<Filter>
      noun={noun}
      items={matchesQuery(drafts) ? drafts : filters}
      blank={{ key: '', operator: '=' }}
      onChange={changeRows}
    >
      {(filter, change) => (
        <>
          <Choice
            label="Column"
            custom
            options={keyOptions(columns)}
            value={filter.key}
            onChange={(key) => change({ key, value: undefined, values: undefined })}
          />
          <Choice
            label="Operator"
            minWidth={8}
            options={OPERATORS}
            value={filter.operator}
            onChange={(operator) => change(withOperator(filter, operator))}
          />
          {!takesNothing(filter.operator) && <Value filter={filter} onChange={change} />}
        </>
      )}
    </List>
  );
}

function Value({ filter, onChange }: { filter: Filter; onChange: (changes: Partial<Filter>) => void }) {
  const { valuesOf } = useContext(SchemaContext);
  const [labelId, label] = useHiddenLabel('Values');
  // Suggestions can cost a read of raw rows, so they wait until they are wanted.
  const [wanted, setWanted] = useState(false);
  const { key } = filter;
  const load = useMemo(() => (wanted && key ? () => valuesOf(key) : undefined), [wanted, key, valuesOf]);
  const { value: suggested = [], loading } = useAsync(load);
  const chosen = filter.values ?? (filter.value === undefined ? [] : [filter.value]);
  const toOption = (value: string) => ({ value, label: value === '' ? '(empty)' : value });
  const options = [...new Set([...variableReferences(), ...suggested, ...chosen])].map(toOption);

  return (
    <div onFocus={() => setWanted(true)}>
      {takesList(filter.operator) ? (
        <>
          {label}
          <MultiCombobox
            aria-labelledby={labelId}
            placeholder="Values"
            width="auto"
            minWidth={24}
            createCustomValue
            loading={loading}
            options={options}
            value={chosen.map(toOption)}
            onChange={(picked) => onChange({ values: picked.map(({ value }) => value) })}
          />
        </>
      ) : (
        <Choice
          label="Value"
          custom
          loading={loading}
          options={options}
          value={filter.value}
          onChange={(value) => onChange({ value })}
        />
      )}
    </div>
  );
}
