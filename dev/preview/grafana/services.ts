// The services that a Grafana server's page would provide, reduced to what the plugin and the scenes library call.
import {
  type DataQueryRequest,
  type DataSourceApi,
  type DataSourceInstanceSettings,
  type DataSourceSettings,
  EventBusSrv,
  LoadingState,
  type PanelData,
  type ScopedVars,
  type TypedVariableModel,
} from '@grafana/data';
import { initPluginTranslations } from '@grafana/i18n';
import * as runtime from '@grafana/runtime';
import * as unstable from '@grafana/runtime/unstable';
import { loadResources, MultiValueVariable, sceneGraph, type SceneObject } from '@grafana/scenes';
import type { DataSourceRef } from '@grafana/schema';
import { catchError, defer, map, of, startWith } from 'rxjs';
import { backend } from './backend';
import { type Plugin, PLUGIN_ID } from './plugin';

declare global {
  interface Window {
    __grafanaSceneContext?: SceneObject;
  }
}

export async function startServices(plugin: Plugin, saved: DataSourceSettings[]): Promise<void> {
  // Grafana 12 has no such registry.
  Reflect.get(unstable, 'initializeLoggersRegistry')?.();
  await initPluginTranslations(PLUGIN_ID, [loadResources]);
  runtime.setBackendSrv(backend as unknown as runtime.BackendSrv);
  runtime.setAppEvents(new EventBusSrv());
  runtime.setTemplateSrv(templates);
  runtime.setDataSourceSrv(dataSources(plugin, saved));
  runtime.setRunRequest(runRequest);
  // For the console, and for tests of what only Grafana's own pages call.
  Object.assign(window, { getDataSourceSrv: runtime.getDataSourceSrv });
}

export function instantiate(plugin: Plugin, settings: DataSourceSettings): DataSourceApi {
  const instance = new plugin.DataSourceClass(instanceSettings(plugin, settings));
  return Object.assign(instance, { components: plugin.components, meta: plugin.meta });
}

function instanceSettings(plugin: Plugin, settings: DataSourceSettings): DataSourceInstanceSettings {
  const { id, uid, name, type, isDefault, jsonData } = settings;
  return {
    id,
    uid,
    name,
    type,
    isDefault,
    jsonData: jsonData ?? {},
    access: 'proxy',
    readOnly: false,
    meta: plugin.meta,
  };
}

function dataSources(plugin: Plugin, saved: DataSourceSettings[]): runtime.DataSourceSrv {
  const instances = new Map(saved.map((settings) => [settings.uid, instantiate(plugin, settings)]));
  const list = saved.map((settings) => instanceSettings(plugin, settings));
  const find = (ref?: DataSourceRef | string | null, scopedVars?: ScopedVars) => {
    const given = (typeof ref === 'string' ? ref : ref?.uid) || 'default';
    const wanted = templates.replace(given, scopedVars);
    const found =
      wanted === 'default'
        ? (list.find(({ isDefault }) => isDefault) ?? list[0])
        : list.find(({ uid, name }) => uid === wanted || name === wanted);
    return found && wanted !== given ? { ...found, rawRef: { type: found.type, uid: found.uid } } : found;
  };
  return {
    getList: () => list,
    getInstanceSettings: find,
    get: async (ref, scopedVars) => {
      const instance = instances.get(find(ref, scopedVars)?.uid ?? '');
      if (!instance) {
        throw new Error(`There is no data source ${JSON.stringify(ref)}.`);
      }
      return instance;
    },
    reload: async () => location.reload(),
    registerRuntimeDataSource: () => undefined,
  };
}

const templates: runtime.TemplateSrv = {
  replace(text = '', scopedVars, format) {
    const scene: SceneObject | undefined = scopedVars?.__sceneObject?.value.valueOf() ?? window.__grafanaSceneContext;
    return scene ? sceneGraph.interpolate(scene, text, scopedVars, format as string) : text;
  },
  getVariables() {
    const variables = window.__grafanaSceneContext?.state.$variables?.state.variables ?? [];
    return variables.map((variable) => {
      const value = variable instanceof MultiValueVariable ? variable.state.value : variable.getValue();
      return { name: variable.state.name, type: variable.state.type, current: { value } } as TypedVariableModel;
    });
  },
  containsTemplate: (text = '') => templates.replace(text) !== text,
  updateTimeRange: () => undefined,
};

function runRequest(source: DataSourceApi, request: DataQueryRequest, custom?: DataSourceApi['query']) {
  const loading: PanelData = { state: LoadingState.Loading, series: [], request, timeRange: request.range };
  const targets = request.targets.filter((query) => source.filterQuery?.(query) ?? true);
  return defer(() => (custom ? custom(request) : source.query({ ...request, targets }))).pipe(
    catchError((error) => of({ data: [], errors: [runtime.toDataQueryError(error)], error: undefined })),
    map((response): PanelData => {
      const errors = response.errors ?? (response.error ? [response.error] : undefined);
      const state = errors?.length ? LoadingState.Error : LoadingState.Done;
      return { ...loading, state, series: response.data, errors, error: errors?.[0] };
    }),
    startWith(loading),
  );
}
