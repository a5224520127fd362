import assert from 'node:assert/strict';
import {
  answerTo,
  choose,
  clickhouseAddress,
  eventually,
  grafana,
  sql,
  typeSql,
  useEvents,
  usePages,
} from './support.js';

// Enough rows for a rollup to beat raw.
const { database } = useEvents('journey', 6);
const test = usePages();

test('from a new data source to an accelerated, filtered panel', async (page, t) => {
  const button = (name) => page.getByRole('button', { name, exact: true });
  const indicator = page.getByRole('region', { name: 'Acceleration' });
  const bolt = (words) => indicator.getByText(words, { exact: true });
  const total = ({ columns }) =>
    columns
      .slice(1)
      .flat()
      .reduce((sum, value) => sum + value, 0);
  const rawCount = async (where) => (await sql(`SELECT count() FROM ${database}.events WHERE ${where}`))[0][0];
  const untilAccelerated = () =>
    eventually(async () => {
      // Raw answers while the rollup's coverage is being proven.
      const answer = await answerTo(page, () => button('Run query').click());
      assert.ok(answer.indicator.accelerated, JSON.stringify(answer.indicator));
      return answer;
    });

  // Set up a data source.
  await page.goto('/');
  await button('Add data source').click();
  await page.waitForURL('**/datasources/*');
  const uid = page.url().split('/').at(-1);
  t.after(() => grafana('DELETE', `/api/datasources/uid/${uid}`));
  const { host, port } = clickhouseAddress();
  await page.locator('#host').fill(host);
  await page.getByLabel('Port', { exact: true }).fill(String(port));
  await page.getByLabel('Username').fill('reader');
  await page.locator('#password').fill('wrong');
  await page.getByLabel('Default database').fill(database);
  await button('Save & test').click();
  await page
    .getByRole('alert')
    .getByText(/password/i)
    .waitFor();

  await button('Reset').click();
  await page.locator('#password').fill('reader-secret');
  await button('Save & test').click();
  const [[version]] = await sql('SELECT version()');
  await page.getByRole('status').getByText(version).waitFor();
  const found = page.getByRole('button', { name: /^\d+ of \d+ usable/ });
  // The list starts folded if the server has many other rollups.
  if ((await found.getAttribute('aria-expanded')) === 'false') {
    await found.click();
  }
  await page.getByRole('button', { name: `Usable ${database}.hourly` }).click();
  await page.getByText('sum(ms)').waitFor();
  await page.getByRole('link', { name: 'Build a panel' }).click();

  // Build a panel, and the bolt turns green.
  await choose(page, 'Table', 'events');
  await choose(page, 'Step', '1h');
  await answerTo(page, async () => {
    await choose(page, 'Group by columns', 'site');
    await page.keyboard.press('Escape');
  });
  assert.equal(total(await untilAccelerated()), await rawCount('true'));
  await bolt('Accelerated').waitFor();
  await indicator.getByRole('group', { name: 'Tables read over the range' }).getByText(`${database}.hourly`).waitFor();
  await page.getByRole('button', { name: /shop/ }).first().waitFor();

  // Check against raw.
  await button('Check against raw').click();
  await indicator.getByText('Agrees with raw').waitFor();
  assert.match(await indicator.innerText(), /Largest difference: 0%\s+Accelerated: [\d.]+ m?s\s+Raw: [\d.]+ m?s/);

  // A filter turns it orange, and it says why.
  await button('Add filter').click();
  await choose(page, 'Column', 'path');
  const filtered = await answerTo(page, () => choose(page, 'Value', '/cart'));
  assert.equal(total(filtered), await rawCount("path = '/cart'"));
  await bolt('Not accelerated').waitFor();
  await indicator.getByRole('button', { name: 'Rollups: 2 incompatible' }).click();
  const hourly = indicator.getByRole('button', { name: `Incompatible ${database}.hourly` });
  assert.match(await hourly.innerText(), /path/);
  await hourly.click();
  await indicator.getByText('Dimensions').waitFor();

  // Use a variable.
  await button('Add variable').click();
  await page.locator('#name').fill('site');
  await typeSql(page, 'SELECT DISTINCT site FROM events ORDER BY site');
  await page.locator('#name').click();
  await button('Add').click();
  await choose(page, 'Column', 'site');
  assert.equal(total(await answerTo(page, () => choose(page, 'Value', '$site'))), await rawCount('true'));
  await page.getByRole('combobox', { name: 'site', exact: true }).click();
  await page.getByRole('option', { name: "l'eau" }).click();
  await page.getByRole('option', { name: 'blog' }).click();
  await answerTo(page, () => page.getByRole('combobox', { name: 'site', exact: true }).blur());
  assert.equal(total(await untilAccelerated()), await rawCount("site IN ('l''eau', 'blog')"));

  // Use an ad hoc filter.
  await page.getByPlaceholder(/label/i).click();
  await page.getByRole('option', { name: 'site', exact: true }).click();
  await page.getByRole('option', { name: /^= / }).click();
  await answerTo(page, () => page.getByRole('option', { name: 'blog' }).click());
  await page.keyboard.press('Escape');
  assert.equal(total(await untilAccelerated()), await rawCount("site = 'blog'"));

  // Open it as SQL.
  const answer = await answerTo(page, () => page.getByRole('radio', { name: 'SQL' }).click());
  assert.match(answer.query.rawSql, /\$__timeFilter/);
  assert.equal(answer.query.editorType, 'sql');
  assert.equal(total(answer), await rawCount("site = 'blog'"));

  // The inspector has the indicator too.
  await untilAccelerated();
  await page.getByRole('heading', { name: 'Panel', exact: true }).hover();
  await button('Inspect').click();
  const inspector = page.getByRole('dialog');
  await inspector.getByRole('button', { name: `Used ${database}.hourly` }).waitFor();
  await inspector.getByRole('button', { name: 'Check against raw' }).click();
  await inspector.getByText('Agrees with raw').waitFor();
});
