// Needs the web-vitals tables, with some rows, behind the provisioned data source.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { eventually, grafana, PLUGIN_ID, usePages } from './support.js';

const test = usePages({ viewport: { width: 1400, height: 4000 } });
// The health dashboard comes last, to have the others' queries to show.
const files = readdirSync('provisioning/dashboards')
  .filter((file) => file.endsWith('.json'))
  .sort()
  .reverse();

/** What each kind of panel has once it has drawn data. A panel that crashes logs nothing, so the page is the judge. */
const DRAWN = {
  timeseries: (panel) => panel.locator('.uplot canvas'),
  barchart: (panel) => panel.locator('svg rect > title'),
  table: (panel) => panel.getByRole('gridcell'),
  text: (panel) => panel.locator('.markdown-html'),
};

for (const file of files) {
  const dashboard = JSON.parse(readFileSync(`provisioning/dashboards/${file}`, 'utf8'));

  test(`every panel of ${file} draws data, and the plugin bundles it`, async (page) => {
    const failed = [];
    page.on('response', (response) => response.status() >= 400 && failed.push(response.url()));
    await page.goto(`/d/${dashboard.uid}`);
    const panels = dashboard.panels.filter(({ type }) => type !== 'row');
    assert.ok(panels.length > 0);
    for (const { id, type, title } of panels) {
      const content = page.locator(`[data-viz-panel-key="panel-${id}"]`).getByTestId('data-testid panel content');
      await eventually(async () => {
        const drawn = DRAWN[type]?.(content) ?? content.getByText(/\d/);
        assert.ok((await drawn.count()) > 0, `${title}: ${await content.allInnerTexts()}`);
      });
    }
    assert.deepEqual(failed, []);

    const { includes } = await grafana('GET', `/public/plugins/${PLUGIN_ID}/plugin.json`);
    const { name, path } = includes.find((bundled) => bundled.path === `dashboards/${file}`);
    assert.equal(name, dashboard.title);
    assert.deepEqual(await grafana('GET', `/public/plugins/${PLUGIN_ID}/${path}`), dashboard);
  });
}
