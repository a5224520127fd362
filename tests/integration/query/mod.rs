//! Macros, variables, filters, the builder and the editor's routes, through Grafana.

mod adhoc;
mod builder;
mod macros;
mod routes;
mod variables;

use crate::support::*;

/// A row every two minutes for three days from 2026-03-01, with an hourly rollup that lacks `path`.
fn events() -> Database {
    Database::with(
        "CREATE TABLE ev (
            ts DateTime('UTC'), day Date MATERIALIZED toDate(ts), site LowCardinality(String), path String,
            status UInt16, rating String, user UInt32, v Float64, `geo.city` Nullable(String), tags Map(String, String)
         ) ENGINE = MergeTree ORDER BY ts;
         CREATE TABLE hourly (
            hour DateTime('UTC'), site LowCardinality(String), status UInt16,
            n SimpleAggregateFunction(sum, UInt64), total SimpleAggregateFunction(sum, Float64),
            good SimpleAggregateFunction(sum, UInt64), users AggregateFunction(uniqHLL12, UInt32),
            levels AggregateFunction(quantilesTDigest(0.5, 0.9), Float64)
         ) ENGINE = AggregatingMergeTree ORDER BY (hour, site, status);
         CREATE MATERIALIZED VIEW hourly_view TO hourly AS
         SELECT toStartOfHour(ts) AS hour, site, status, count() AS n, sum(v) AS total,
            sum(toUInt32(rating = 'good')) AS good, uniqHLL12State(user) AS users,
            quantilesTDigestState(0.5, 0.9)(v) AS levels
         FROM ev GROUP BY hour, site, status;
         INSERT INTO ev
         SELECT toDateTime('2026-03-01', 'UTC') + 120 * number, ['a', 'a', 'a', 'b', 'b', 'c'][number % 6 + 1],
            ['/x', '/y'][number % 2 + 1], [200, 200, 200, 404, 99][number % 5 + 1], ['good', 'poor', 'poor'][number % 3 + 1],
            number % 7, number, [NULL, NULL, 'Oslo', 'Rome'][number % 4 + 1],
            map('plan', ['free', 'free', 'pro'][number % 3 + 1], 'http.method', 'GET')
         FROM numbers(2160)",
    )
}

/// All of [`events`], and not aligned to its hours.
fn whole(query: Query<'_>) -> Query<'_> {
    query.range("2026-02-28 23:59:30", "2026-03-03 23:59:30")
}

fn is(key: &str, value: &str) -> Value {
    json!({ "key": key, "operator": "=", "value": value })
}

/// The values of one label, field by field.
fn labels(answer: &Answer, label: &str) -> Vec<String> {
    let fields = answer.frames.iter().flat_map(|frame| &frame.fields);
    fields.filter_map(|field| field.labels.get(label).cloned()).collect()
}
