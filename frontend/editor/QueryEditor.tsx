import { getDefaultTimeRange, type QueryEditorProps } from '@grafana/data';
import { Button, Stack } from '@grafana/ui';
import { useLayoutEffect, useRef } from 'react';
import type { Context, DataSource } from '../datasource';
import { indicatorOf } from '../indicator/frames';
import { IndicatorView } from '../indicator/IndicatorView';
import { activeBuilder, isBlank, withBuilder } from '../query';
import type { Builder, Query, Settings } from '../types';
import { BuilderEditor } from './builder/BuilderEditor';
import { ModeSwitch } from './ModeSwitch';
import { FixedValues, Options } from './Options';
import { SqlEditor } from './SqlEditor';

export function QueryEditor(props: QueryEditorProps<DataSource, Query, Settings>) {
  const { datasource, onChange, onRunQuery, data, range = getDefaultTimeRange() } = props;
  // Not every place that shows an editor applies the default query first.
  const isNew = !props.query.editorType && props.query.rawSql === undefined;
  const query: Query = isNew ? { ...datasource.getDefaultQuery(), ...props.query } : props.query;
  const builder = activeBuilder(query);
  const context: Context = data?.request ?? { range };
  const run = datasource.toRun(query, context);
  const answer = data?.series.find((frame) => frame.refId === query.refId && indicatorOf(frame));

  // On React 18, a combobox can repeat its last change on every render; passing each on would never end.
  const latest = useRef('');
  useLayoutEffect(() => {
    latest.current = JSON.stringify(props.query);
  }, [props.query]);
  const changeAndRun = (changed: Query) => {
    const text = JSON.stringify(changed);
    if (text === latest.current) {
      return;
    }
    latest.current = text;
    onChange(changed);
    if (isReady(changed)) {
      onRunQuery();
    }
  };

  return (
    <Stack direction="column">
      <Stack alignItems="center" justifyContent="space-between">
        <ModeSwitch
          query={query}
          onChange={changeAndRun}
          builderAsSql={async () => (await datasource.api.sql(run)).sql}
        />
        <Button size="sm" icon="play" variant={builder ? 'secondary' : 'primary'} onClick={() => onRunQuery()}>
          Run query
        </Button>
      </Stack>
      {builder ? (
        <BuilderEditor
          datasource={datasource}
          builder={builder}
          range={range}
          onChange={(changed: Builder) => changeAndRun(withBuilder(query, changed))}
        />
      ) : (
        <SqlEditor
          api={datasource.api}
          sql={query.rawSql ?? ''}
          onChange={(rawSql) => onChange({ ...query, editorType: 'sql', rawSql })}
          onRun={onRunQuery}
        />
      )}
      <Options query={query} onChange={changeAndRun} />
      <FixedValues query={query} onChange={changeAndRun} />
      {answer && <IndicatorView api={datasource.api} frame={answer} fallbackRun={run} />}
    </Stack>
  );
}

/** A measure that is still being filled in would only show an error. */
function isReady(query: Query): boolean {
  const unfinished = activeBuilder(query)?.measures.some(({ aggregate, column, filters }) =>
    aggregate === 'share' ? !filters?.length : aggregate !== 'count' && !column,
  );
  return !isBlank(query) && !unfinished;
}
