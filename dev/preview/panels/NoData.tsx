import { LoadingState, type PanelProps } from '@grafana/data';
import { Stack, Text } from '@grafana/ui';

export function NoData({ data, fieldConfig }: Pick<PanelProps, 'data' | 'fieldConfig'>) {
  const text = data.errors?.[0]?.message ?? fieldConfig.defaults.noValue ?? 'No data';
  return (
    <Stack height="100%" alignItems="center" justifyContent="center">
      <Text color={data.errors ? 'error' : 'secondary'}>{data.state === LoadingState.Loading ? '' : text}</Text>
    </Stack>
  );
}
