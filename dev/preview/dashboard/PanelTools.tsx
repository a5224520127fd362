import { CoreApp, type DataQuery, type DataSourceApi } from '@grafana/data';
import { getDataSourceSrv } from '@grafana/runtime';
import { sceneGraph, type VizPanel } from '@grafana/scenes';
import { Box, Drawer, IconButton, Stack, Text, ToolbarButton } from '@grafana/ui';
import { useEffect, useMemo } from 'react';
import { useAsync } from '../../../frontend/ui/useAsync';
import { runnerOf } from './fromJson';

export function useDataSource(panel: VizPanel): DataSourceApi | undefined {
  const ref = runnerOf(panel)?.state.datasource;
  return useAsync(useMemo(() => () => getDataSourceSrv().get(ref), [ref])).value;
}

/** A panel's header shows the last notice of each severity, as Grafana's does. */
export function PanelActions({ panel }: { panel: VizPanel }) {
  const { data } = (runnerOf(panel) ?? sceneGraph.getData(panel)).useState();
  if (!runnerOf(panel)) {
    return null;
  }
  const all = data?.series.flatMap((frame) => frame.meta?.notices ?? []) ?? [];
  const notices = [...new Map(all.map((notice) => [notice.severity, notice])).values()];
  const open = (what: 'editing' | 'inspecting') => panel.getRoot().setState({ [what]: panel.state.key });
  return (
    <Stack gap={0.5} alignItems="center">
      <span className="show-on-hover">
        <IconButton name="search" size="sm" tooltip="Inspect" onClick={() => open('inspecting')} />
        <IconButton name="pen" size="sm" tooltip="Edit" onClick={() => open('editing')} />
      </span>
      {notices.map(({ severity, text, inspect }) => (
        <IconButton
          key={severity}
          name={severity === 'info' ? 'info-circle' : 'exclamation-triangle'}
          size="sm"
          tooltip={text}
          onClick={() => inspect && open('inspecting')}
        />
      ))}
    </Stack>
  );
}

const VISUALIZATIONS = { timeseries: 'Time series', table: 'Table', stat: 'Stat', barchart: 'Bar chart' };

export function PanelEditor({ panel }: { panel: VizPanel }) {
  const runner = runnerOf(panel)!;
  const { queries, data } = runner.useState();
  const { pluginId } = panel.useState();
  const source = useDataSource(panel);
  const Editor = source?.components?.QueryEditor;
  // News of variables travels down through active objects only, and the grid is not on show.
  useEffect(() => {
    const stops: Array<() => void> = [];
    for (let above = panel.parent; above?.parent; above = above.parent) {
      stops.push(above.activate());
    }
    return () => stops.forEach((stop) => stop());
  }, [panel]);
  const replace = (index: number, query: DataQuery) =>
    runner.setState({ queries: runner.state.queries.with(index, query) });
  return (
    <>
      <div style={{ height: 280, position: 'relative' }}>
        <panel.Component model={panel} />
      </div>
      {queries.map((query, index) => (
        <Box
          key={query.refId}
          padding={2}
          backgroundColor="primary"
          borderColor="weak"
          borderStyle="solid"
          borderRadius="default"
        >
          <Box display="flex" alignItems="center" gap={1} marginBottom={1}>
            <Box grow={1}>
              <Text weight="medium">Query {query.refId}</Text> <Text color="secondary">{source?.name ?? ''}</Text>
            </Box>
            {index === 0 &&
              Object.entries(VISUALIZATIONS).map(([id, name]) => (
                <ToolbarButton
                  key={id}
                  variant={id === pluginId ? 'active' : 'default'}
                  onClick={() => panel.changePluginType(id)}
                >
                  {name}
                </ToolbarButton>
              ))}
          </Box>
          {Editor && (
            <Editor
              app={CoreApp.PanelEditor}
              datasource={source}
              query={query}
              data={data}
              range={sceneGraph.getTimeRange(panel).state.value}
              onChange={(changed) => replace(index, changed)}
              onRunQuery={() => runner.runQueries()}
            />
          )}
        </Box>
      ))}
    </>
  );
}

export function InspectDrawer({ panel, onClose }: { panel: VizPanel; onClose: () => void }) {
  const { data } = runnerOf(panel)!.useState();
  const source = useDataSource(panel);
  const Inspector = source?.components?.MetadataInspector;
  return (
    <Drawer title={`Inspect: ${panel.interpolate(panel.state.title)}`} subtitle="Meta data" onClose={onClose}>
      {Inspector && <Inspector datasource={source} data={data?.series ?? []} />}
    </Drawer>
  );
}
