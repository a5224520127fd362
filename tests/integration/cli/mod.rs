//! The `rollhouse` command, run as a user runs it.

mod advise;
mod backfill;
mod explain;
mod health;
mod verify;

use std::process::{Command, Stdio};

use crate::support::*;

/// An event every five minutes of March's first ten days, in three sites.
const RAW: &str = "
    CREATE TABLE ev (ts DateTime('UTC'), site LowCardinality(String), v UInt32)
    ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (site, ts);
    INSERT INTO ev SELECT toDateTime('2026-03-01', 'UTC') + number * 300, toString(number % 3), number % 100
    FROM numbers(2880);\n";
const HOURLY: &str = "
    CREATE TABLE hourly (
        ts DateTime('UTC'), site LowCardinality(String), n SimpleAggregateFunction(sum, UInt64),
        total SimpleAggregateFunction(sum, UInt64), p AggregateFunction(quantileTDigest(0.5), UInt32)
    ) ENGINE = AggregatingMergeTree PARTITION BY toYYYYMM(ts) ORDER BY (site, ts)
    SETTINGS non_replicated_deduplication_window = 100;
    CREATE MATERIALIZED VIEW hourly_view TO hourly AS
    SELECT toStartOfHour(ts) AS ts, site, count() AS n, sum(v) AS total, quantileTDigestState(0.5)(v) AS p
    FROM ev GROUP BY ts, site;\n";
const DAILY: &str = "
    CREATE TABLE daily (ts Date, n UInt64, total UInt64) ENGINE = SummingMergeTree PARTITION BY toYYYYMM(ts) ORDER BY ts;
    CREATE MATERIALIZED VIEW daily_view TO daily AS
    SELECT toDate(ts) AS ts, sum(n) AS n, sum(total) AS total FROM hourly GROUP BY ts;\n";
/// The code for drift, and for periods that were left.
const UNFINISHED: i32 = 3;

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

fn command(db: &Database, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollhouse"));
    command.args(["--url", &clickhouse_url(), "--database", &db.name]).args(arguments).stdin(Stdio::null());
    command
}

fn finish(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn rollhouse(db: &Database, arguments: &[&str]) -> Output {
    finish(&mut command(db, arguments))
}

impl Output {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[test]
fn each_command_has_help_with_examples() {
    for name in ["explain", "advise", "backfill", "verify"] {
        let help = finish(Command::new(env!("CARGO_BIN_EXE_rollhouse")).args([name, "--help"]));
        help.exits(0).says("Examples:").says("--url").says("CLICKHOUSE_PASSWORD");
    }
}
