import assert from 'node:assert/strict';
import { editPanel, eventually, openPanel, SITES, sql, useEvents, usePages } from './support.js';

const { database, datasource } = useEvents('variables');
const test = usePages({ timezoneId: 'Asia/Tokyo' });

const variable = (name, query, value, more) => ({
  type: 'query',
  name,
  datasource,
  query,
  current: { value, text: value },
  ...more,
});
const sites = (value, more) => variable('s', 'SELECT DISTINCT site FROM events', value, more);
const paths = (value, more) => variable('p', 'SELECT DISTINCT path FROM events', value, { includeAll: true, ...more });
const count = (where) => ({
  rawSql: `SELECT count() FROM events WHERE $__timeFilter(ts) AND ${where}`,
  acceleration: 'always',
});
const rawCount = async (where) => sql(`SELECT count() FROM ${database}.events WHERE ${where}`);

for (const value of ['shop', "l'eau", 'back\\', '007', ['shop'], ['shop', 'blog'], ["l'eau", 'back\\', '007']]) {
  test(`site IN ($s) with ${JSON.stringify(value)} reads exactly those rows`, async (page) => {
    const target = { rawSql: 'SELECT DISTINCT site FROM events WHERE site IN ($s) ORDER BY site' };
    const { columns } = await openPanel(page, datasource, target, {
      variables: [sites(value, { multi: Array.isArray(value) })],
    });
    assert.deepEqual(columns, [[value].flat().sort()]);
  });
}

test('All stands for every option, or for its custom value as written', async (page) => {
  const target = { rawSql: 'SELECT DISTINCT site FROM events WHERE site IN ($s) ORDER BY site' };
  const all = (more) =>
    openPanel(page, datasource, target, { variables: [sites('$__all', { includeAll: true, ...more })] });
  assert.deepEqual((await all()).columns, [SITES.toSorted()]);
  assert.deepEqual((await all({ allValue: "'blog', 'shop'" })).columns, [['blog', 'shop']]);
});

for (const spelling of ['$p', '${p}', '${p:singlequote}']) {
  test(`$__conditionalAll with ${spelling} on All drops the condition, and is accelerated`, async (page) => {
    const target = count(`$__conditionalAll(path IN (${spelling}), ${spelling})`);
    const { columns, indicator } = await openPanel(page, datasource, target, {
      variables: [paths(['$__all'], { multi: true })],
    });
    assert.deepEqual(columns, await rawCount('true'));
    assert.equal(indicator.accelerated, true);
  });
}

test('$__conditionalAll keeps the condition once a value is chosen', async (page) => {
  const target = count('$__conditionalAll(path IN ($p), $p)');
  const { columns, indicator } = await openPanel(page, datasource, target, { variables: [paths('/cart')] });
  assert.deepEqual(columns, await rawCount("path = '/cart'"));
  assert.equal(indicator.accelerated, false);
});

test('ad hoc filters apply to a data source that a variable names', async (page) => {
  const named = { type: datasource.type, uid: '${source}' };
  const variables = [
    { type: 'datasource', name: 'source', query: datasource.type, current: { value: datasource.uid, text: database } },
    {
      type: 'adhoc',
      name: 'Filters',
      datasource: named,
      filters: [{ key: 'site', operator: '=|', value: '007', values: ['007', "l'eau"] }],
    },
  ];
  const { columns, indicator } = await openPanel(page, named, count('true'), { variables });
  assert.deepEqual(columns, await rawCount("site IN ('007', 'l''eau')"));
  assert.equal(indicator.accelerated, true);
});

test("a variable's second column labels its first, and numbers and NULLs do no harm", async (page) => {
  const query = { refId: 'V', rawSql: "SELECT nullIf(number, 0), concat('No. ', toString(number)) FROM numbers(3)" };
  const { columns } = await openPanel(
    page,
    datasource,
    { rawSql: 'SELECT $n + 40' },
    { variables: [variable('n', query, '')] },
  );
  assert.deepEqual(columns, [[41]]);
  await page.getByRole('combobox', { name: 'n', exact: true }).click();
  await eventually(async () => assert.deepEqual(await page.getByRole('option').allInnerTexts(), ['No. 1', 'No. 2']));
});

test('a query keeps the values that it left a dashboard with, until they are cleared', async (page) => {
  const target = {
    ...count('site IN ($s)'),
    variables: { s: { value: ['blog', 'shop'] } },
    adhocFilters: [{ key: 'path', operator: '=', value: '/' }],
  };
  assert.deepEqual(
    (await editPanel(page, datasource, target)).columns,
    await rawCount("site IN ('blog', 'shop') AND path = '/'"),
  );
  await page.getByText('Fixed values: $s = blog, shop; path = /').waitFor();
  await page.getByRole('button', { name: 'Clear', exact: true }).click();
  await page.getByText('Fixed values').waitFor({ state: 'detached' });
});

for (const [timezone, name, midnight] of [
  ['browser', 'Asia/Tokyo', '2026-03-01T00:00:00+09:00'],
  ['utc', 'UTC', '2026-03-01T00:00:00Z'],
  ['Europe/Berlin', 'Europe/Berlin', '2026-03-01T00:00:00+01:00'],
]) {
  test(`on a dashboard in the ${timezone} zone, a date is midnight in ${name}`, async (page) => {
    const { query, columns } = await openPanel(
      page,
      datasource,
      { rawSql: "SELECT toDate('2026-03-01')" },
      { timezone },
    );
    assert.equal(query.meta.timezone, name);
    assert.deepEqual(columns, [[Date.parse(midnight)]]);
  });
}

test('annotations are drawn, also those saved in the oldest form', async (page) => {
  const select = (text) => `SELECT now() - INTERVAL 2 DAY AS time, '${text}' AS text`;
  const list = [
    { name: 'New', enable: true, datasource, target: { refId: 'Anno', rawSql: select('Deployed') } },
    { name: 'Old', enable: true, datasource, rawQuery: select('Rolled back') },
  ];
  const rawSql = 'SELECT toStartOfDay(ts) AS time, count() FROM events GROUP BY time ORDER BY time';
  const panels = [
    { id: 1, type: 'timeseries', title: 'Panel', datasource, targets: [{ refId: 'A', format: 0, rawSql }] },
  ];
  await openPanel(page, datasource, {}, { annotations: { list }, panels });
  await page.getByRole('note', { name: 'Deployed' }).waitFor();
  await page.getByRole('note', { name: 'Rolled back' }).waitFor();
});
