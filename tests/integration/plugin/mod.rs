//! The backend's own layers: the connection, the plugin protocol, types and frames.

mod alerts;
mod client;
mod connection;
mod faults;
mod formats;
mod identity;
#[cfg(target_os = "linux")]
mod process;
mod proxy;
mod read_only;
mod statements;
mod types;

use crate::support::*;

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "`{expected}` is not in: {message}");
}

/// Rows in two hours, with `v` in each, and an hourly rollup of them.
fn rolled_up(v: u8) -> Database {
    Database::with(&format!(
        "CREATE TABLE ev (ts DateTime('UTC'), v UInt8) ORDER BY ts;
         CREATE TABLE hourly (h DateTime('UTC'), n SimpleAggregateFunction(sum, UInt64), s SimpleAggregateFunction(sum, UInt64))
             ENGINE = AggregatingMergeTree ORDER BY h;
         CREATE MATERIALIZED VIEW mv TO hourly AS SELECT toStartOfHour(ts) AS h, count() AS n, sum(v) AS s FROM ev GROUP BY h;
         INSERT INTO ev VALUES ('2026-03-01 10:10:00', {v}), ('2026-03-01 11:10:00', {v})"
    ))
}

fn total(source: &DataSource) -> Query<'_> {
    source.query("SELECT sum(v) FROM ev WHERE $__timeFilter(ts)").range("2026-02-01", "2026-04-01")
}

/// The name, labels and values of every field that is not a time, across all frames.
fn series(answer: &Answer) -> Value {
    let fields = answer.frames.iter().flat_map(|frame| &frame.fields).filter(|field| field.kind != "time.Time");
    fields.map(|field| json!([field.name, field.labels, field.values])).collect()
}
