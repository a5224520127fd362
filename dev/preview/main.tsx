import { createTheme, type DataSourceSettings, ThemeContext } from '@grafana/data';
import { config } from '@grafana/runtime';
import { Alert, ErrorBoundaryAlert, GlobalStyles, PortalContainer } from '@grafana/ui';
import type { ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { messageOf } from '../../frontend/ui/useAsync';
import { backend } from './grafana/backend';
import { loadPlugin } from './grafana/plugin';
import { startServices } from './grafana/services';
import { Frame } from './pages/Frame';
import type { Listed } from './pages/Home';
import { route } from './pages/route';
import { registerPanels } from './panels/register';

const mode = localStorage.getItem('theme') ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
config.theme2 = createTheme({ colors: { mode: mode === 'dark' ? 'dark' : 'light' } });

let dashboards: Listed[] = [];
let page: ReactNode;
try {
  const [plugin, sources, found] = await Promise.all([
    loadPlugin(),
    backend.get<DataSourceSettings[]>('/api/datasources'),
    backend.get<Listed[]>('/api/search'),
  ]);
  dashboards = found;
  await startServices(plugin, sources);
  registerPanels();
  page = await route(location.pathname, plugin, sources, dashboards);
} catch (error) {
  page = <Alert title="The preview could not open this page">{messageOf(error)}</Alert>;
}

createRoot(document.getElementById('root')!).render(
  <ThemeContext.Provider value={config.theme2}>
    <GlobalStyles />
    <Frame dashboards={dashboards}>
      <ErrorBoundaryAlert>{page}</ErrorBoundaryAlert>
    </Frame>
    <PortalContainer />
  </ThemeContext.Provider>,
);
