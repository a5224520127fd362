import type { MetadataInspectorProps } from '@grafana/data';
import { Stack, Text } from '@grafana/ui';
import type { DataSource } from '../datasource';
import type { Query, Settings } from '../types';
import { indicatorOf } from './frames';
import { IndicatorView } from './IndicatorView';

/** The "Meta data" tab of the panel inspector. */
export function Inspector({ datasource, data }: MetadataInspectorProps<DataSource, Query, Settings>) {
  const answers = data.filter(indicatorOf);
  if (answers.length === 0) {
    return <Text color="secondary">No query of this panel has answered yet.</Text>;
  }
  return (
    <Stack direction="column" gap={2}>
      {answers.map((frame, index) => (
        <Stack key={index} direction="column">
          <Text element="h3" variant="h5">
            Query {frame.refId ?? ''}
          </Text>
          <IndicatorView api={datasource.api} frame={frame} expanded />
        </Stack>
      ))}
    </Stack>
  );
}
