// A visit's way from the snippet, through the collector and ClickHouse, to a dashboard's query.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after, before } from 'node:test';
import { fileURLToPath } from 'node:url';
import { clickhouseAddress, eventually, grafana, PLUGIN_ID, sql, usePages } from './support.js';

const file = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const ROLLHOUSE = process.env.ROLLHOUSE ?? file('target/debug/rollhouse');
const database = `browser_vitals_${process.pid}`;
const datasource = { type: PLUGIN_ID, uid: database };
const test = usePages();
let collector, spool, site, origin;

const html = (url) => `<!doctype html>
  <script type="importmap">{ "imports": { "web-vitals": "/library.js" } }</script>
  <script type="module">
    import { reportWebVitals } from '/web-vitals.js';
    reportWebVitals({ url: '${url}', project: location.pathname.split('/')[1] });
  </script>
  <div id="banner"></div>
  <h1 style="height: 100vh; margin: 0; background: gold">A heading that is the largest paint</h1>`;

before(async () => {
  const vitals = ['--url', process.env.CLICKHOUSE_URL, '--database', database, '--json', 'vitals'];
  execFileSync(ROLLHOUSE, [...vitals, 'init']);
  spool = mkdtempSync(join(tmpdir(), 'spool-'));
  collector = spawn(ROLLHOUSE, [...vitals, 'collect', '--listen', '127.0.0.1:0', '--spool', spool]);
  const [line] = await once(createInterface(collector.stdout), 'line');

  const scripts = {
    '/library.js': file('node_modules/web-vitals/dist/web-vitals.js'),
    '/web-vitals.js': file('provisioning/snippet/web-vitals.js'),
  };
  site = createServer(({ url }, response) => {
    response.setHeader('Content-Type', scripts[url] ? 'text/javascript' : 'text/html');
    response.end(scripts[url] ? readFileSync(scripts[url]) : url === '/away' ? '' : html(JSON.parse(line).url));
  });
  await once(site.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${site.address().port}`;

  const jsonData = { ...clickhouseAddress(), protocol: 'http', defaultDatabase: database };
  await grafana('POST', '/api/datasources', { ...datasource, name: database, access: 'proxy', jsonData });
});

after(async () => {
  site?.close().closeAllConnections();
  if (collector?.kill()) await once(collector, 'exit');
  rmSync(spool, { recursive: true });
  await grafana('DELETE', `/api/datasources/uid/${database}`);
  await sql(`DROP DATABASE ${database} SYNC`);
});

/** The browser's own entries of a type, once there are `count` of them. */
function entries(page, type, count) {
  const observe = ([type, count]) =>
    new Promise((resolve) => {
      const seen = [];
      const add = (list) => seen.push(...list.getEntries().map((entry) => entry.toJSON())) >= count && resolve(seen);
      new PerformanceObserver(add).observe({ type, buffered: true });
    });
  return page.evaluate(observe, [type, count]);
}

/** A headless tab is never hidden while it lives, so this tells the page that it was, and then shown again. */
function switchTabs(page) {
  return page.evaluate(async () => {
    for (const value of ['hidden', 'visible']) {
      Object.defineProperty(globalThis.document, 'visibilityState', { value, configurable: true });
      globalThis.document.dispatchEvent(new Event('visibilitychange', { bubbles: true }));
      await new Promise((resolve) => setTimeout(resolve));
    }
  });
}

/** Pushes the heading down, and returns the page's layout shifts so far. */
async function shift(page, height, count) {
  await page.locator('#banner').evaluate((banner, height) => (banner.style.height = height), height);
  return (await entries(page, 'layout-shift', count)).map(({ value }) => value);
}

test("a visit's LCP comes back from the overview's query", async (page) => {
  await page.goto(`${origin}/shop/product/12345?utm_source=mail`);
  const [{ startTime: lcp }] = await entries(page, 'largest-contentful-paint', 1);
  await page.goto(`${origin}/away`);

  const overview = JSON.parse(readFileSync(file('provisioning/dashboards/web-vitals-overview.json')));
  const variables = Object.fromEntries(overview.templating.list.map(({ name }) => [name, { value: 'all', all: true }]));
  variables.route = { value: ['/shop/product/:id'] };
  const query = { ...overview.panels.find(({ title }) => title === 'LCP').targets[0], datasource, variables };
  await eventually(async () => {
    const range = { from: String(Date.now() - 3_600_000), to: String(Date.now()) };
    const { results } = await grafana('POST', '/api/ds/query', { ...range, queries: [query] });
    const [[p75], [samples]] = results.A.frames[0].data.values;
    assert.equal(samples, 1);
    assert.ok(Math.abs(p75 - lcp) <= 0.0101 * lcp, `${p75} is not within the sketch's 1% of ${lcp}`);
    // The visit's beacons may be written in separate batches.
    const metrics = await sql(`SELECT metric FROM ${database}.web_vitals WHERE project = 'shop' ORDER BY metric`);
    assert.deepEqual(metrics.flat(), ['CLS', 'FCP', 'LCP', 'TTFB']);
  });
});

test('CLS is reported once, as it stood when the page was first hidden', async (page) => {
  const beacons = [];
  await page.exposeFunction('noteBeacon', (body) => beacons.push(JSON.parse(body)));
  await page.addInitScript(() => {
    const send = navigator.sendBeacon.bind(navigator);
    navigator.sendBeacon = (url, body) => globalThis.noteBeacon(body) && send(url, body) && send(url, body);
  });
  await page.goto(`${origin}/blog/`);
  await entries(page, 'largest-contentful-paint', 1);
  const [first] = await shift(page, '70px', 1);
  const [, second] = await shift(page, '220px', 2);
  assert.deepEqual(beacons, []);
  await switchTabs(page);
  await shift(page, '600px', 3);
  await switchTabs(page);

  const reported = beacons.flatMap(({ metrics }) => metrics).filter(({ name }) => name === 'CLS');
  assert.equal(reported.length, 1);
  // Shifts more than a second apart do not add up, and then the larger counts.
  assert.ok(second > first && [first + second, second].includes(reported[0].value), JSON.stringify(reported));
  await eventually(async () => {
    const rows = await sql(`SELECT value FROM ${database}.web_vitals WHERE project = 'blog' AND metric = 'CLS'`);
    assert.deepEqual(rows, [[Number(reported[0].value.toFixed(4))]]);
  });
});
