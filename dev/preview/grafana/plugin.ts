import * as emotion from '@emotion/css';
import * as data from '@grafana/data';
import * as runtime from '@grafana/runtime';
import * as ui from '@grafana/ui';
import * as react from 'react';
import * as rxjs from 'rxjs';
import { backend } from './backend';

export const PLUGIN_ID = 'rollhouse-clickhouse-datasource';
export const PLUGIN_URL = `/public/plugins/${PLUGIN_ID}`;

export type Plugin = data.DataSourcePlugin<data.DataSourceApi>;

const PROVIDED: Record<string, unknown> = {
  '@emotion/css': emotion,
  '@grafana/data': data,
  '@grafana/runtime': runtime,
  '@grafana/ui': ui,
  react,
  rxjs,
};

/** Loads the built `module.js` as Grafana does: as an AMD module that is handed Grafana's own packages. */
export async function loadPlugin(): Promise<Plugin> {
  const meta = await backend.get<data.DataSourcePluginMeta>(`${PLUGIN_URL}/plugin.json`);
  const script = Object.assign(document.createElement('script'), { src: `${PLUGIN_URL}/module.js` });
  const { plugin } = await new Promise<{ plugin: Plugin }>((resolve, reject) => {
    const define = (names: string[], factory: (...modules: unknown[]) => { plugin: Plugin }) =>
      resolve(factory(...names.map((name) => PROVIDED[name])));
    Object.assign(window, { define });
    script.onerror = script.onload = () => reject(new Error(`${script.src} did not load. Run "npm run build".`));
    document.head.append(script);
  });
  Reflect.deleteProperty(window, 'define');
  plugin.meta = meta;
  return plugin;
}
