import { MultiCombobox, RadioButtonGroup } from '@grafana/ui';
import { useContext } from 'react';
import type { Builder } from '../../types';
import { Choice, useHiddenLabel } from '../../ui/Choice';
import { LazyInput } from '../../ui/LazyInput';
import { measureName } from './Measures';
import { Word } from './Row';
import { keyOptions, SchemaContext } from './schema';

const ENDS = [
  { value: false, label: 'Highest' },
  { value: true, label: 'Lowest' },
];

export function Groups({ builder, onChange }: { builder: Builder; onChange: (changes: Partial<Builder>) => void }) {
  const { columns } = useContext(SchemaContext);
  const [labelId, label] = useHiddenLabel('Group by columns');
  const { groups = [], top, measures } = builder;
  const setKeys = (keys: string[]) =>
    onChange({
      groups: keys.map((key) => groups.find((group) => group.key === key) ?? { key }),
      top: keys.length > 0 ? top : undefined,
    });
  const setCount = (text: string) => {
    if (/^\d*$/.test(text)) {
      onChange({ top: Number(text) > 0 ? { ...top, count: Number(text) } : undefined });
    }
  };

  return (
    <>
      {label}
      <MultiCombobox
        aria-labelledby={labelId}
        placeholder="Nothing"
        width="auto"
        minWidth={28}
        createCustomValue
        options={keyOptions(columns)}
        value={groups.map(({ key }) => ({ value: key, label: key }))}
        onChange={(picked) => setKeys(picked.map(({ value }) => value))}
      />
      {groups.length > 0 && (
        <>
          <Word>top</Word>
          <LazyInput
            aria-label="Top N"
            placeholder="All"
            inputMode="numeric"
            width={7}
            value={top?.count}
            onCommit={setCount}
          />
        </>
      )}
      {top && (
        <>
          <Word>by</Word>
          <RadioButtonGroup
            options={ENDS}
            value={top.ascending ?? false}
            onChange={(ascending) => onChange({ top: { ...top, ascending } })}
          />
          <Choice
            label="Ranked by"
            options={measures.map((measure, index) => ({ value: String(index), label: measureName(measure) }))}
            value={String(top.measure ?? 0)}
            onChange={(index) => onChange({ top: { ...top, measure: Number(index) } })}
          />
        </>
      )}
    </>
  );
}
