//! The selector against the real engine, with raw as the oracle.

mod admin;
mod cache;
mod calendars;
mod changes;
mod cluster;
mod corpus;
mod expiry;
mod functions;
mod proofs;
mod ranges;
mod refusals;
mod sharing;

use crate::support::*;

const RAW: &str = "CREATE TABLE ev (ts DateTime, site String, path String, v Nullable(Float64))
    ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY (site, ts); ";

const COUNT: &str = "SELECT count() FROM ev WHERE $__timeFilter(ts)";
const BY_SITE: &str =
    "SELECT site, count(), sum(v), max(v) FROM ev WHERE $__timeFilter(ts) GROUP BY site ORDER BY site";

/// A rollup of `ev` by site, and its view.
fn rollup(name: &str, bucket: &str) -> String {
    format!(
        "CREATE TABLE {name} (
            t DateTime, site String, n SimpleAggregateFunction(sum, UInt64), total AggregateFunction(sum, Nullable(Float64)),
            mean AggregateFunction(avg, Nullable(Float64)), low SimpleAggregateFunction(min, Nullable(Float64)),
            high SimpleAggregateFunction(max, Nullable(Float64)), paths AggregateFunction(uniq, String),
            spread AggregateFunction(quantiles(0.5, 0.9), Nullable(Float64))
        ) ENGINE = AggregatingMergeTree ORDER BY (site, t);
        CREATE MATERIALIZED VIEW to_{name} TO {name} AS {}; ",
        rollup_select(bucket, "1")
    )
}

fn rollup_select(bucket: &str, filter: &str) -> String {
    format!(
        "SELECT {bucket}(ts) AS t, site, count() AS n, sumState(v) AS total, avgState(v) AS mean, min(v) AS low, max(v) AS high,
            uniqState(path) AS paths, quantilesState(0.5, 0.9)(v) AS spread FROM ev WHERE {filter} GROUP BY t, site"
    )
}

fn rollups() -> String {
    [("minutely", "toStartOfMinute"), ("hourly", "toStartOfHour"), ("daily", "toStartOfDay")]
        .map(|(name, bucket)| rollup(name, bucket))
        .concat()
}

/// `ev` with its three rollups, after a script.
fn events(script: &str) -> Database {
    Database::with(&format!("{RAW} {} {script}", rollups()))
}

/// A row every `step` seconds, over two sites.
fn rows(from: &str, days: u32, step: u32) -> String {
    format!(
        "INSERT INTO ev SELECT toDateTime('{from}') + number * {step}, ['a', 'b'][number % 2 + 1], '/' || toString(number % 7),
            number % 101 FROM numbers({}); ",
        days * 86_400 / step
    )
}

/// The periods that an answer read from a table, as UTC text.
fn periods(answer: &Answer, table: &str) -> Vec<(String, String)> {
    let time = |at: &Value| {
        jiff::Timestamp::from_millisecond(at.as_i64().unwrap()).unwrap().strftime("%m-%d %H:%M").to_string()
    };
    let segments = answer.indicator()["segments"].as_array().unwrap().iter();
    let own = segments.filter(|segment| segment["table"].as_str().unwrap().ends_with(&format!(".{table}")));
    own.map(|segment| (time(&segment["from"]), time(&segment["to"]))).collect()
}

fn period(from: &str, to: &str) -> (String, String) {
    (from.to_owned(), to.to_owned())
}

fn note<'a>(answer: &'a Answer, code: &str) -> Option<&'a str> {
    answer.indicator()["notes"].as_array()?.iter().find(|note| note["code"] == code)?["message"].as_str()
}

fn is_cached(answer: &Answer) -> bool {
    answer.indicator()["segments"].as_array().unwrap().iter().any(|segment| segment["cached"] == true)
}

/// How many queries of one purpose have read the database.
fn logged(db: &Database, purpose: &str) -> u64 {
    let count = format!(
        "SYSTEM FLUSH LOGS; SELECT count() FROM system.query_log
         WHERE type = 'QueryFinish' AND query_id LIKE 'rollhouse-{purpose}-%' AND has(databases, '$db')"
    );
    db.sql(&count).trim().parse().unwrap()
}
