import type { CustomVariableSupport, DataQuery, DataSourceApi } from '@grafana/data';
import { type SceneDataLayerSet, sceneGraph, type SceneObject, type VizPanel } from '@grafana/scenes';
import { Button, Drawer, Field, Input, Stack } from '@grafana/ui';
import { useState } from 'react';
import { toAnnotationLayer, toVariable } from './fromJson';
import { useDataSource } from './PanelTools';

export type Addition = 'variable' | 'annotation';

interface Props {
  what: Addition;
  scene: SceneObject;
  panel: VizPanel;
  onClose: () => void;
}

/** Adds a variable or an annotation until the page is reloaded, with the plugin's editor for it. */
export function AddDrawer({ what, scene, panel, onClose }: Props) {
  const source = useDataSource(panel);
  const [name, setName] = useState('');
  const [query, setQuery] = useState<DataQuery>({ refId: 'A' });
  if (!source) {
    return null;
  }
  const Editor =
    what === 'variable'
      ? (source.variables as CustomVariableSupport<DataSourceApi>).editor
      : source.annotations!.QueryEditor!;
  const add = () => {
    const datasource = source.getRef();
    if (what === 'variable') {
      const set = sceneGraph.getVariables(scene);
      const variable = toVariable({
        type: 'query',
        name,
        datasource,
        query: { ...query },
        multi: true,
        includeAll: true,
      });
      set.setState({ variables: [...set.state.variables, variable] });
    } else {
      const set = scene.state.$data as SceneDataLayerSet;
      const layer = toAnnotationLayer({ name, datasource, enable: true, iconColor: 'blue', target: query as never });
      set.setState({ layers: [...set.state.layers, layer] });
    }
    onClose();
  };
  return (
    <Drawer title={`New ${what}`} onClose={onClose}>
      <Field label="Name">
        <Input id="name" width={30} value={name} onChange={(event) => setName(event.currentTarget.value)} />
      </Field>
      <Stack direction="column" gap={2}>
        <Editor datasource={source} query={query} onChange={setQuery} onRunQuery={() => undefined} />
        <div>
          <Button disabled={!/^\w+$/.test(name)} onClick={add}>
            Add
          </Button>
        </div>
      </Stack>
    </Drawer>
  );
}
