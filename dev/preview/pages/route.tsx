import type { DataSourceSettings } from '@grafana/data';
import { getDataSourceSrv } from '@grafana/runtime';
import type { Dashboard } from '@grafana/schema';
import type { ReactNode } from 'react';
import { DashboardScene } from '../dashboard/DashboardScene';
import { backend } from '../grafana/backend';
import type { Plugin } from '../grafana/plugin';
import { Home, type Listed } from './Home';
import { Settings } from './Settings';

/** The page for an address. Every link loads the page anew. */
export async function route(
  path: string,
  plugin: Plugin,
  sources: DataSourceSettings[],
  dashboards: Listed[],
): Promise<ReactNode> {
  const [, page, uid] = path.split('/');
  const show = (scene: DashboardScene) => <scene.Component model={scene} />;
  switch (page) {
    case 'd': {
      const { dashboard } = await backend.get<{ dashboard: Dashboard }>(`/api/dashboards/uid/${uid}`);
      const edited = new URLSearchParams(location.search).get('editPanel');
      return show(new DashboardScene(dashboard, edited ? `panel-${edited}` : undefined));
    }
    case 'explore':
      return show(new DashboardScene(await scratchDashboard(uid), 'panel-1'));
    case 'datasources':
      return <Settings plugin={plugin} saved={await backend.get(`/api/datasources/uid/${uid}`)} />;
    default:
      return <Home dashboards={dashboards} sources={sources} />;
  }
}

async function scratchDashboard(uid: string | undefined): Promise<Dashboard> {
  const datasource = (await getDataSourceSrv().get(uid)).getRef();
  return {
    title: 'New panel',
    schemaVersion: 41,
    time: { from: 'now-7d', to: 'now' },
    templating: { list: [{ type: 'adhoc', name: 'Filters', datasource }] },
    panels: [{ id: 1, type: 'timeseries', title: 'Panel', datasource, targets: [{ refId: 'A' }] }],
  };
}
