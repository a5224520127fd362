// Turns a saved dashboard into the scene objects that Grafana would make of it.
import type { AdHocVariableFilter, DataTransformerConfig } from '@grafana/data';
import {
  AdHocFiltersVariable,
  ConstantVariable,
  CustomVariable,
  dataLayers,
  DataSourceVariable,
  QueryVariable,
  SceneDataTransformer,
  SceneGridItem,
  SceneGridLayout,
  SceneGridRow,
  SceneQueryRunner,
  type SceneVariable,
  TextBoxVariable,
  VizPanel,
} from '@grafana/scenes';
import type { AnnotationQuery, Dashboard, DataQuery, Panel, RowPanel, VariableModel } from '@grafana/schema';
import type { ReactNode } from 'react';

export function toVariable(saved: VariableModel & { filters?: AdHocVariableFilter[] }): SceneVariable {
  const { name, label, description, hide, current, query = '', datasource } = saved;
  const common = { name, label, description, hide };
  const choice = {
    ...common,
    value: current?.value ?? '',
    text: current?.text ?? '',
    isMulti: saved.multi,
    includeAll: saved.includeAll,
    defaultToAll: saved.includeAll,
    allValue: saved.allValue || undefined,
  };
  switch (saved.type) {
    case 'query':
      return new QueryVariable({
        ...choice,
        datasource,
        query: query as string,
        regex: saved.regex ?? '',
        sort: saved.sort,
        refresh: saved.refresh,
      });
    case 'custom':
      return new CustomVariable({ ...choice, query: String(query) });
    case 'datasource':
      return new DataSourceVariable({ ...choice, pluginId: String(query) });
    case 'constant':
      return new ConstantVariable({ ...common, value: String(query) });
    case 'textbox':
      return new TextBoxVariable({ ...common, value: String(current?.value ?? query) });
    case 'adhoc':
      return new AdHocFiltersVariable({
        ...common,
        datasource,
        filters: saved.filters ?? [],
        layout: 'combobox',
        supportsMultiValueOperators: true,
        useQueriesAsFilterForOptions: true,
      });
    default:
      throw new Error(`The preview has no ${saved.type} variables.`);
  }
}

export function toAnnotationLayer(query: AnnotationQuery) {
  return new dataLayers.AnnotationsDataLayer({ name: query.name, isEnabled: query.enable, query: query as never });
}

export function toGrid(panels: Dashboard['panels'] = [], actions: (panel: VizPanel) => ReactNode): SceneGridLayout {
  const toItem = (saved: Panel) => {
    const { x, y, w: width, h: height } = saved.gridPos ?? { x: 0, y: 0, w: 24, h: 8 };
    const body = toPanel(saved);
    body.setState({ headerActions: actions(body) });
    return new SceneGridItem({ x, y, width, height, body });
  };
  const children: Array<SceneGridItem | SceneGridRow> = [];
  for (const saved of panels) {
    const row = children.at(-1);
    if (saved.type === 'row') {
      const { title, collapsed, gridPos, panels: hidden = [] } = saved as RowPanel;
      children.push(new SceneGridRow({ title, y: gridPos?.y, isCollapsed: collapsed, children: hidden.map(toItem) }));
    } else if (row instanceof SceneGridRow) {
      row.setState({ children: [...row.state.children, toItem(saved as Panel)] });
    } else {
      children.push(toItem(saved as Panel));
    }
  }
  return new SceneGridLayout({ children, isDraggable: false, isResizable: false });
}

function toPanel(saved: Panel): VizPanel {
  const runner = new SceneQueryRunner({
    datasource: saved.datasource,
    queries: (saved.targets ?? []) as unknown as DataQuery[],
    minInterval: saved.interval,
    maxDataPoints: saved.maxDataPoints,
    maxDataPointsFromWidth: true,
  });
  return new VizPanel({
    key: `panel-${saved.id}`,
    pluginId: saved.type,
    title: saved.title,
    description: saved.description,
    displayMode: saved.transparent ? 'transparent' : 'default',
    options: saved.options ?? {},
    fieldConfig: { defaults: {}, overrides: [], ...saved.fieldConfig } as VizPanel['state']['fieldConfig'],
    $data:
      saved.targets &&
      new SceneDataTransformer({
        $data: runner,
        transformations: (saved.transformations ?? []) as DataTransformerConfig[],
      }),
  });
}

export function runnerOf(panel: VizPanel): SceneQueryRunner | undefined {
  return panel.state.$data?.state.$data as SceneQueryRunner | undefined;
}
