import { css } from '@emotion/css';
import type { DataQueryRequest } from '@grafana/data';
import { locationService } from '@grafana/runtime';
import {
  type SceneComponentProps,
  SceneDataLayerSet,
  type SceneGridLayout,
  type SceneObject,
  SceneObjectBase,
  type SceneObjectState,
  SceneRefreshPicker,
  sceneGraph,
  SceneTimePicker,
  SceneTimeRange,
  SceneVariableSet,
  UrlSyncManager,
  VariableValueSelectors,
  VizPanel,
} from '@grafana/scenes';
import type { Dashboard, DashboardLink } from '@grafana/schema';
import { Button, Stack, Text } from '@grafana/ui';
import { useState } from 'react';
import { AddDrawer, type Addition } from './AddDrawer';
import { toAnnotationLayer, toGrid, toVariable } from './fromJson';
import { InspectDrawer, PanelActions, PanelEditor } from './PanelTools';

interface State extends SceneObjectState {
  body: SceneGridLayout;
  selectors: SceneObject;
  pickers: SceneObject[];
  /** The keys of the panels that are being edited and inspected. */
  editing?: string;
  inspecting?: string;
}

export class DashboardScene extends SceneObjectBase<State> {
  static Component = DashboardView;

  constructor(
    readonly saved: Dashboard,
    editing?: string,
  ) {
    const annotations = saved.annotations?.list?.filter(({ builtIn }) => !builtIn) ?? [];
    super({
      editing,
      $timeRange: new SceneTimeRange({ ...saved.time, timeZone: saved.timezone || 'browser' }),
      $variables: new SceneVariableSet({ variables: saved.templating?.list?.map(toVariable) ?? [] }),
      $data: new SceneDataLayerSet({ layers: annotations.map(toAnnotationLayer) }),
      body: toGrid(saved.panels, (panel) => <PanelActions panel={panel} />),
      selectors: new VariableValueSelectors({}),
      pickers: [
        new SceneTimePicker({ isOnCanvas: true }),
        new SceneRefreshPicker({ isOnCanvas: true, refresh: saved.refresh }),
      ],
    });
    window.__grafanaSceneContext = this;
    const url = new UrlSyncManager();
    url.initSync(this);
    locationService
      .getHistory()
      .listen((location: Parameters<typeof url.handleNewLocation>[0]) => url.handleNewLocation(location));
  }

  /** Scenes calls this; the backend writes these into ClickHouse's query log. */
  enrichDataRequest(source: SceneObject): Partial<DataQueryRequest> {
    const panel = sceneGraph.findObject(
      source,
      (object) => object instanceof VizPanel && sceneGraph.getData(object).state.$data === source,
    );
    return { dashboardUID: this.saved.uid, panelId: (panel as VizPanel | null)?.getLegacyPanelId() };
  }

  panel(key: string | undefined): VizPanel | undefined {
    return key ? sceneGraph.findByKeyAndType(this, key, VizPanel) : undefined;
  }
}

function DashboardView({ model }: SceneComponentProps<DashboardScene>) {
  const { body, selectors, pickers, editing, inspecting } = model.useState();
  const [adding, setAdding] = useState<Addition>();
  const [edited, inspected] = [model.panel(editing), model.panel(inspecting)];
  return (
    <Stack direction="column" gap={1.5} grow={1}>
      <Stack alignItems="center" wrap="wrap">
        <Text element="h1" variant="h4">
          {model.saved.title ?? ''}
        </Text>
        <span className={grow} />
        {model.saved.links?.map((link) => (
          <Button key={link.title} variant="secondary" fill="text" icon="apps" onClick={() => follow(link)}>
            {link.title}
          </Button>
        ))}
        {edited && (
          <>
            <Button variant="secondary" fill="text" icon="plus" onClick={() => setAdding('variable')}>
              Add variable
            </Button>
            <Button variant="secondary" fill="text" icon="plus" onClick={() => setAdding('annotation')}>
              Add annotation
            </Button>
          </>
        )}
        {edited && model.saved.uid && (
          <Button variant="secondary" icon="arrow-left" onClick={() => model.setState({ editing: undefined })}>
            Back to dashboard
          </Button>
        )}
        {pickers.map((picker) => (
          <picker.Component key={picker.state.key} model={picker} />
        ))}
      </Stack>
      <div className={variables}>
        <selectors.Component model={selectors} />
      </div>
      {edited ? <PanelEditor panel={edited} /> : <body.Component model={body} />}
      {inspected && <InspectDrawer panel={inspected} onClose={() => model.setState({ inspecting: undefined })} />}
      {adding && edited && (
        <AddDrawer what={adding} scene={model} panel={edited} onClose={() => setAdding(undefined)} />
      )}
    </Stack>
  );
}

function follow({ url, keepTime, includeVars }: DashboardLink): void {
  const kept = [...new URLSearchParams(location.search)].filter(([key]) =>
    key.startsWith('var-') ? includeVars : keepTime,
  );
  location.assign(`${url}?${new URLSearchParams(kept)}`);
}

const grow = css({ flexGrow: 1 });
const variables = css({ display: 'flex', flexWrap: 'wrap', gap: 8, alignItems: 'center' });
