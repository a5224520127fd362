import assert from 'node:assert/strict';
import { answerTo, choose, eventually, grafana, editPanel, sql, typeSql, useEvents, usePages } from './support.js';

const { database, datasource } = useEvents('editor');
const test = usePages();

const radio = (page, name) => page.getByRole('radio', { name, exact: true });
const builder = (more) => ({
  editorType: 'builder',
  builder: { table: 'events', timeColumn: 'ts', step: 'none', measures: [{ aggregate: 'count' }], ...more },
});

test("the official plugin's builder query opens as SQL, and keeps every field", async (page) => {
  const saved = {
    editorType: 'builder',
    pluginVersion: '4.14.1',
    queryType: 'table',
    builderOptions: {
      database,
      table: 'events',
      mode: 'aggregate',
      aggregates: [{ aggregateType: 'count', column: '*' }],
    },
    rawSql: `SELECT count(*) FROM "${database}"."events"`,
    meta: { builderOptions: { limit: 1000 } },
  };
  const { columns } = await editPanel(page, datasource, saved);
  assert.deepEqual(columns, await sql(saved.rawSql));
  assert.ok(await radio(page, 'SQL').isChecked());

  await radio(page, 'Builder').click();
  await answerTo(page, () => choose(page, 'Table', 'events'));
  await radio(page, 'SQL').click();
  const { query } = await answerTo(page, () => page.getByRole('button', { name: 'Keep my SQL' }).click());
  for (const field of ['pluginVersion', 'queryType', 'builderOptions', 'rawSql']) {
    assert.deepEqual(query[field], saved[field], field);
  }
  assert.deepEqual(query.meta.builderOptions, saved.meta.builderOptions);
  assert.equal(query.format, 1);
});

test("changing a panel's data source to this one keeps its SQL", async (page) => {
  await editPanel(page, datasource, { rawSql: 'SELECT 1' });
  const queries = [
    { refId: 'A', rawSql: 'SELECT 2', format: 1, expand: true },
    { refId: 'B', expr: 'up' },
  ];
  const imported = await page.evaluate(
    async ([uid, queries]) => (await window.getDataSourceSrv().get(uid)).importQueries(queries),
    [datasource.uid, queries],
  );
  assert.deepEqual(imported[0], { refId: 'A', rawSql: 'SELECT 2', format: 1, expand: true, datasource });
  assert.deepEqual([imported[1].refId, imported[1].editorType, imported[1].expr], ['B', 'builder', undefined]);
});

test('the SQL editor completes tables, columns and macros', async (page) => {
  await editPanel(page, datasource, { rawSql: 'SELECT 1' });
  const complete = async (typed, suggestion) => {
    await page.keyboard.type(typed);
    await page.locator('.suggest-widget.visible .monaco-list-row.focused', { hasText: suggestion }).waitFor();
    await page.keyboard.press('Enter');
  };
  await typeSql(page, 'SELECT count() FROM ');
  await complete('eve', 'events');
  await page.keyboard.insertText(' WHERE ');
  await complete('sit', 'accelerated');
  await page.keyboard.insertText(" = 'blog' AND ");
  await complete('$__timeFilter', '$__timeFilter');
  await page.keyboard.insertText('ts');
  const { query, columns } = await answerTo(page, () => page.keyboard.press('ControlOrMeta+Enter'));
  assert.equal(query.rawSql, "SELECT count() FROM events WHERE site = 'blog' AND $__timeFilter(ts)");
  assert.deepEqual(columns, await sql(`SELECT count() FROM ${database}.events WHERE site = 'blog'`));
});

test('the builder lists the accelerated choices first, under a heading', async (page) => {
  await editPanel(page, datasource, builder());
  await page.getByRole('combobox', { name: 'Group by columns' }).click();
  await eventually(async () =>
    assert.match(await page.getByRole('listbox').last().innerText(), /^Accelerated[^]*site[^]*From raw rows[^]*path/),
  );
});

test('measures, shares and top N give what raw gives', async (page) => {
  await editPanel(page, datasource, builder({ groups: [{ key: 'site' }] }));
  const measure = (number) => page.getByRole('group', { name: `measure ${number}` });
  const add = () => answerTo(page, () => page.getByRole('button', { name: 'Add measure' }).click());
  await add();
  await answerTo(page, () => choose(measure(2), 'Function', 'Sum'));
  await add();
  await choose(measure(3), 'Function', 'Share');
  await page.getByRole('button', { name: 'Add condition' }).click();
  await choose(measure(3), 'Column', 'path');
  await answerTo(page, () => choose(measure(3), 'Value', '/cart'));
  await page.getByLabel('Top N').fill('2');
  await answerTo(page, () => page.keyboard.press('Enter'));
  await answerTo(page, () => radio(page, 'Lowest').click());
  await answerTo(page, () => choose(page, 'Ranked by', 'Sum of ms'));
  const { query, columns } = await answerTo(page, () =>
    measure(1).getByRole('button', { name: 'Remove measure' }).click(),
  );

  assert.deepEqual(query.builder.top, { count: 2, ascending: true, measure: 0 });
  const rows = await sql(
    `SELECT site, sum(ms) AS s, countIf(path = '/cart') / count() FROM ${database}.events GROUP BY site ORDER BY s LIMIT 2`,
  );
  assert.deepEqual(
    columns,
    [0, 1, 2].map((column) => rows.map((row) => row[column])),
  );
});

test('a filter that is half filled in stays out of the query', async (page) => {
  await editPanel(page, datasource, builder());
  await page.getByRole('button', { name: 'Add filter' }).click();
  await choose(page, 'Column', 'site');
  const { query } = await answerTo(page, () => page.getByRole('button', { name: 'Run query' }).click());
  assert.equal(query.builder.filters, undefined);
  await choose(page, 'Operator', 'is one of');
  const { columns } = await answerTo(page, () => choose(page, 'Values', '007'));
  assert.deepEqual(columns, await sql(`SELECT count() FROM ${database}.events WHERE site = '007'`));
});

test('the indicator names the interval that would fit, and the options reach the backend', async (page) => {
  const rawSql =
    'SELECT $__timeInterval(ts) AS time, count() FROM events WHERE $__timeFilter(ts) GROUP BY time ORDER BY time';
  const panels = [
    {
      id: 1,
      type: 'timeseries',
      datasource,
      maxDataPoints: 400,
      targets: [{ refId: 'A', rawSql, acceleration: 'always' }],
    },
  ];
  await editPanel(page, datasource, {}, { panels });
  await page.getByText('A rollup would fit an interval of 1h').waitFor();
  assert.equal(
    (await answerTo(page, () => page.getByText('Snap interval', { exact: true }).click())).indicator.accelerated,
    true,
  );
  assert.equal((await answerTo(page, () => page.getByText('Cache', { exact: true }).click())).query.cache, false);
  assert.equal((await answerTo(page, () => radio(page, 'Off').click())).indicator.accelerated, false);
});

test('a query that no rollup fits is offered one', async (page) => {
  // Enough rows for a rollup to beat raw clearly.
  await sql(`CREATE TABLE ${database}.visits ENGINE = MergeTree ORDER BY ts AS
    SELECT ts, path, ms FROM ${database}.events ARRAY JOIN range(6) AS copy`);
  const rawSql = 'SELECT path, max(ms) FROM visits WHERE $__timeFilter(ts) GROUP BY path';
  await editPanel(page, datasource, { rawSql });
  await page.getByRole('button', { name: 'Suggest a rollup' }).click();
  const ddl = page.getByRole('region', { name: 'Suggested rollups' }).locator('pre').first();
  assert.match(await ddl.innerText(), /CREATE MATERIALIZED VIEW[^]*path/);
});

test("the settings page reads the official plugin's settings, and keeps secrets out of the plain ones", async (page) => {
  const url = `/api/datasources/uid/${datasource.uid}`;
  const saved = await grafana('GET', url);
  const { host, port } = saved.jsonData;
  const kept = { defaultDatabase: database, logs: { defaultTable: 'otel_logs' }, secure: 'false', queryTimeout: '45' };
  await grafana('PUT', url, { ...saved, jsonData: { ...kept, server: host, port: 9000, protocol: 'native' } });
  await page.goto(`/datasources/${datasource.uid}`);
  assert.equal(await page.locator('#host').inputValue(), host);
  await page.getByRole('button', { name: 'Use HTTP on port 8123' }).click();
  await page.getByLabel('Port', { exact: true }).fill(String(port));
  await page.getByText('Limits, identity, headers').click();
  await page.getByRole('button', { name: 'Add header' }).click();
  await page.getByLabel('Header value').fill('hush');
  await page.getByText('Secret', { exact: true }).click();
  await page.getByLabel('Header name').pressSequentially('X-Key');
  const save = async () => {
    await Promise.all([page.waitForResponse('**/health'), page.getByRole('button', { name: 'Save & test' }).click()]);
    return grafana('GET', url);
  };

  const stored = await save();
  await page.getByRole('status').getByText('ClickHouse').waitFor();
  const httpHeaders = [{ name: 'X-Key', value: '', secure: true }];
  assert.deepEqual(stored.jsonData, { ...kept, server: host, port, protocol: 'http', httpHeaders });
  assert.deepEqual(stored.secureJsonFields, { 'secureHttpHeaders.X-Key': true });

  await page.getByRole('button', { name: 'Remove header' }).click();
  assert.deepEqual((await save()).secureJsonFields, {});
});
