import type { QueryEditorProps } from '@grafana/data';
import { Stack, Text } from '@grafana/ui';
import type { DataSource } from '../datasource';
import { asTableQuery } from '../query';
import type { Query, Settings } from '../types';
import { SqlEditor } from './SqlEditor';

type Props = QueryEditorProps<DataSource, Query, Settings>;

export function VariableEditor(props: Props) {
  return (
    <SqlOnlyEditor
      {...props}
      hint="The first column gives the values; a second, their labels. SELECT DISTINCT of a rollup's dimension is read from the rollup."
    />
  );
}

export function AnnotationEditor(props: Props) {
  return (
    <SqlOnlyEditor
      {...props}
      hint="Name the columns time and text, and if you like timeEnd, title and tags. Bound the rows with $__timeFilter(column)."
    />
  );
}

function SqlOnlyEditor({ datasource, query: saved, onChange, onRunQuery, hint }: Props & { hint: string }) {
  const query = asTableQuery(saved, saved?.refId ?? 'A');
  // `query` is the text that Grafana shows in its list of variables.
  const change = (rawSql: string) => onChange({ ...query, editorType: 'sql', rawSql, ...{ query: rawSql } });
  return (
    <Stack direction="column" gap={0.5}>
      <SqlEditor api={datasource.api} sql={query.rawSql ?? ''} onChange={change} onRun={onRunQuery} />
      <Text variant="bodySmall" color="secondary">
        {hint}
      </Text>
    </Stack>
  );
}
