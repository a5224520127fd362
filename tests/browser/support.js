// What the browser tests share. They need running servers, named by GRAFANA_URL and CLICKHOUSE_URL.
import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, before, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

export const PLUGIN_ID = 'rollhouse-clickhouse-datasource';
const PATIENCE_MS = 60_000;

function server(variable) {
  assert.ok(process.env[variable], `Set ${variable}, or run the tests with "make test".`);
  return new URL(process.env[variable]);
}

export function launch() {
  const onPath = ['chromium', 'chromium-browser', 'google-chrome']
    .flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)))
    .find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  assert.ok(executablePath, 'Install Chromium, or name it in CHROMIUM.');
  const quiet = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((what) => `--disable-${what}`);
  return chromium.launch({ executablePath, args: ['--no-first-run', ...quiet] });
}

/** Runs a statement on ClickHouse itself, and returns its rows as arrays. */
export async function sql(statement) {
  const url = new URL(
    '?default_format=JSONCompactEachRow&output_format_json_quote_64bit_integers=0',
    server('CLICKHOUSE_URL'),
  );
  const response = await fetch(url, { method: 'POST', body: statement });
  const text = await response.text();
  assert.ok(response.ok, text);
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

export async function grafana(method, path, body) {
  const headers = { 'Content-Type': 'application/json' };
  const response = await fetch(new URL(path, server('GRAFANA_URL')), { method, headers, body: JSON.stringify(body) });
  const answer = await response.json();
  assert.ok(response.ok, JSON.stringify(answer));
  return answer;
}

export function clickhouseAddress() {
  const { hostname, port } = server('CLICKHOUSE_URL');
  return { host: hostname, port: Number(port) };
}

export const SITES = ['shop', 'blog', "l'eau", 'back\\', '007', '7'];

/** Six days of events with hourly and daily rollups by site, and a data source for them, for one file's tests. */
export function useEvents(name, rowsASecond = 1) {
  const database = `browser_${name}_${process.pid}`;
  const datasource = { type: PLUGIN_ID, uid: database };
  before(async () => {
    await sql(`CREATE DATABASE ${database}`);
    await sql(`CREATE TABLE ${database}.events (ts DateTime('UTC'), site LowCardinality(String), path String, ms Float64)
      ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY ts`);
    for (const [table, bucket] of [
      ['hourly', 'toStartOfHour'],
      ['daily', 'toStartOfDay'],
    ]) {
      await sql(`CREATE TABLE ${database}.${table} (bucket DateTime('UTC'), site LowCardinality(String),
          n SimpleAggregateFunction(sum, UInt64), total SimpleAggregateFunction(sum, Float64),
          levels AggregateFunction(quantileTDigest, Float64))
        ENGINE = AggregatingMergeTree ORDER BY (bucket, site)`);
      await sql(`CREATE MATERIALIZED VIEW ${database}.${table}_view TO ${database}.${table} AS
        SELECT ${bucket}(ts) AS bucket, site, count() AS n, sum(ms) AS total, quantileTDigestState(ms) AS levels
        FROM ${database}.events GROUP BY bucket, site`);
    }
    const sites = SITES.map((site) => `'${site.replace(/['\\]/g, '\\$&')}'`);
    // Each site has its own number of rows, so a count tells which sites were counted.
    await sql(`INSERT INTO ${database}.events
      SELECT now() - 60 - intDiv(number, ${rowsASecond}), [${sites}][1 + toUInt8(log2(1 + number % 63))], ['/', '/cart', '/find'][1 + number % 11 % 3],
        100 + number % 97
      FROM numbers(6 * 86400 * ${rowsASecond})`);
    const jsonData = { ...clickhouseAddress(), protocol: 'http', defaultDatabase: database };
    await grafana('POST', '/api/datasources', { ...datasource, name: database, access: 'proxy', jsonData });
  });
  after(async () => {
    await grafana('DELETE', `/api/datasources/uid/${database}`);
    await sql(`DROP DATABASE ${database} SYNC`);
  });
  return { database, datasource };
}

/** Returns a `test` whose body gets a fresh page. An uncaught error on the page fails it. */
export function usePages(contextOptions = {}) {
  let browser;
  before(async () => (browser = await launch()));
  after(() => browser?.close());
  return (name, body) =>
    test(name, async (t) => {
      const baseURL = server('GRAFANA_URL').href;
      const page = await browser.newPage({ baseURL, viewport: { width: 1400, height: 1100 }, ...contextOptions });
      t.after(() => page.close());
      page.setDefaultTimeout(PATIENCE_MS);
      const errors = [];
      // Monaco rejects the work that it cancels.
      page.on('pageerror', (error) => error.message !== 'Canceled' && errors.push(error.stack));
      try {
        await body(page, t);
      } catch (error) {
        const path = `.build/failures/${name.replace(/\W+/g, '-')}.png`;
        const saved = () => t.diagnostic(`The page is in ${path}.`);
        await page.screenshot({ path, timeout: 10_000 }).then(saved, () => t.diagnostic('The page does not respond.'));
        throw error;
      }
      assert.deepEqual(errors, []);
    });
}

/** Opens a dashboard of one table panel, and returns the panel's first answer. */
export async function openPanel(page, datasource, target, { variables = [], edit = false, ...dashboard } = {}) {
  const saved = {
    uid: 'test',
    title: 'Test',
    time: { from: 'now-7d', to: 'now' },
    templating: { list: variables },
    panels: [{ id: 1, type: 'table', title: 'Panel', datasource, targets: [{ refId: 'A', format: 1, ...target }] }],
    ...dashboard,
  };
  await page.route('/api/dashboards/uid/test', (route) => route.fulfill({ json: { dashboard: saved } }));
  return answerTo(page, () => page.goto(edit ? '/d/test?editPanel=1' : '/d/test'));
}

export function editPanel(page, datasource, target, dashboard) {
  return openPanel(page, datasource, target, { ...dashboard, edit: true });
}

/** What the panel's query A sent and got back, because of `action`. */
export async function answerTo(page, action) {
  // A request that was under way already, or that a newer one cancels, is not the answer.
  const sent = new Set();
  const note = (request) => sent.add(request);
  const isAnswer = (request) =>
    sent.has(request) && request.url().includes('/api/ds/query') && request.postDataJSON().queries[0].refId === 'A';
  page.on('request', note);
  const [request] = await Promise.all([page.waitForEvent('requestfinished', isAnswer), action()]);
  page.off('request', note);
  const { frames, error } = (await (await request.response()).json()).results.A;
  assert.equal(error, undefined);
  const [{ schema, data }] = frames;
  return {
    query: request.postDataJSON().queries[0],
    fields: schema.fields,
    columns: data.values,
    indicator: schema.meta.custom,
  };
}

/** Picks an option of the combobox with this name. */
export async function choose(scope, name, option) {
  const box = scope.getByRole('combobox', { name, exact: true });
  await box.click();
  await box
    .page()
    .getByRole('option')
    .filter({ has: box.page().getByText(option, { exact: true }) })
    .first()
    .click();
}

export async function typeSql(page, text) {
  await page.locator('.monaco-editor .view-lines').last().click();
  await page.keyboard.press('ControlOrMeta+a');
  await page.keyboard.insertText(text);
}

/** Repeats `attempt` until it stops throwing. */
export async function eventually(attempt) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(300)) {
    try {
      return await attempt();
    } catch {
      // The last attempt, below, reports the failure.
    }
  }
  return attempt();
}
