import { Badge, Field, Input, MultiCombobox, RadioButtonGroup, Text } from '@grafana/ui';
import { useMemo } from 'react';
import { Api } from '../api';
import { RollupFacts } from '../indicator/RollupFacts';
import type { Rollup, Settings } from '../types';
import { Choice } from '../ui/Choice';
import { Disclosure } from '../ui/Disclosure';
import { List } from '../ui/List';
import { useAsync } from '../ui/useAsync';
import { type Form, NumberSetting, Section, update } from './fields';

const MODES = [
  { value: 'on', label: 'On', about: 'Queries are answered from rollups where that gives the same answer sooner.' },
  {
    value: 'shadow',
    label: 'Shadow',
    about: 'Queries are answered from raw rows, and report whether the rollups would have agreed.',
  },
  { value: 'off', label: 'Off', about: 'Queries are sent as written.' },
] as const;

const SHORT_LIST = 6;

type Declared = NonNullable<Settings['declaredCoverage']>[number];

export function Acceleration({ form }: { form: Form }) {
  const { uid, version, jsonData } = form.options;
  const { accelerationMode = 'on', excludedRollups = [], declaredCoverage = [] } = jsonData;
  // Only saved settings can reach the server, and each save makes a new version.
  const found = useAsync(
    useMemo(() => (version === undefined ? undefined : () => new Api(uid).rollups()), [uid, version]),
  );
  const rollups = found.value?.rollups ?? [];
  const tables = [...new Set(rollups.map(({ table }) => table))].map((value) => ({ value, label: value }));

  return (
    <Section
      title="Acceleration"
      about="There is nothing to register: rollups are read from the server's materialized views."
    >
      <Field label="Mode" description={MODES.find(({ value }) => value === accelerationMode)?.about}>
        <RadioButtonGroup
          options={[...MODES]}
          value={accelerationMode}
          onChange={(mode) => update(form, { accelerationMode: mode })}
        />
      </Field>
      <Field label="Rollups found">
        <div>
          {rollups.length > 0 ? (
            <Disclosure
              summary={`${rollups.filter(({ refusal }) => !refusal).length} of ${rollups.length} usable`}
              initiallyOpen={rollups.length <= SHORT_LIST}
            >
              {rollups.map((rollup, index) => (
                <Found key={index} rollup={rollup} />
              ))}
            </Disclosure>
          ) : (
            <Text color="secondary">
              {found.loading ? 'Looking…' : found.value ? 'None.' : 'Save a working connection to list them.'}
            </Text>
          )}
        </div>
      </Field>
      <Field label="Excluded rollups" description="These are never used.">
        <MultiCombobox
          id="excludedRollups"
          width={60}
          placeholder="database.table"
          createCustomValue
          options={tables}
          value={excludedRollups.map((value) => ({ value, label: value }))}
          onChange={(picked) => update(form, { excludedRollups: picked.map(({ value }) => value) })}
        />
      </Field>
      <Field
        label="Declared coverage"
        description="Periods in which a rollup is trusted without being compared with raw. If it is incomplete there, answers are wrong."
      >
        <List<Declared>
          noun="period"
          items={declaredCoverage}
          blank={{ table: '' }}
          onChange={(changed) => update(form, { declaredCoverage: changed })}
        >
          {(period, change) => (
            <>
              <Choice
                label="Rollup"
                custom
                minWidth={26}
                options={tables}
                value={period.table}
                onChange={(table) => change({ table })}
              />
              {(['from', 'to'] as const).map((end) => (
                <Input
                  key={end}
                  aria-label={`Covered ${end}`}
                  prefix={end}
                  placeholder="YYYY-MM-DD"
                  width={24}
                  value={period[end] ?? ''}
                  onChange={(event) => change({ [end]: event.currentTarget.value || undefined })}
                />
              ))}
            </>
          )}
        </List>
      </Field>
      <NumberSetting
        form={form}
        name="proofBudgetPercent"
        label="Proof budget (%)"
        description="The share of one server core that may go to comparing rollups with raw."
        placeholder="10"
        max={100}
      />
      <NumberSetting
        form={form}
        name="cacheMegabytes"
        label="Cache size (MB)"
        description="0 turns the cache off."
        placeholder="128"
      />
    </Section>
  );
}

function Found({ rollup }: { rollup: Rollup }) {
  const summary = (
    <>
      <Badge
        {...(rollup.refusal
          ? { color: 'orange', icon: 'times', text: 'Unusable' }
          : { color: 'green', icon: 'bolt', text: 'Usable' })}
      />
      <Text weight="medium">{rollup.table}</Text>
      <Text color="secondary">{rollup.refusal?.message ?? rollup.grain}</Text>
    </>
  );
  return (
    <Disclosure summary={summary}>
      <RollupFacts rollup={rollup} />
    </Disclosure>
  );
}
