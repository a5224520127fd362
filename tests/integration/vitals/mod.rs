//! The schema, the collector, and the provisioned dashboards and rules.

mod beacons;
mod collector;
mod dashboards;
mod delivery;
mod relay;
mod rules;
mod schema;

use std::process::Command;

use crate::support::*;

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

/// `rollhouse vitals`, followed by the words of `arguments`.
fn vitals(url: &str, database: &str, arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollhouse"));
    command.args(["--url", url, "--database", database, "--json", "vitals"]).args(arguments.split_whitespace());
    command
}

/// What the command prints, or its error.
fn run(db: &Database, arguments: &str) -> Result<Value, String> {
    let output = vitals(&clickhouse_url(), &db.name, arguments).output().unwrap();
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn initialised() -> Database {
    let db = Database::new();
    run(&db, "init").unwrap();
    db
}

/// Adds sample rows, and gives the time just after the last.
fn seed(db: &Database, rows: u64, days: u16) -> i64 {
    run(db, &format!("seed --rows {rows} --days {days}")).unwrap();
    db.sql("SELECT toInt64(max(ts) + 1) * 1000 FROM web_vitals").trim().parse().unwrap()
}

/// Raw and each of the 15 rollups hold exactly this many samples.
#[track_caller]
fn assert_samples(db: &Database, expected: u64) {
    let totals = db.sql(
        "SELECT 'raw', count() FROM web_vitals
         UNION ALL SELECT _table, sum(samples) FROM merge('$db', '^web_vitals_.*_(5m|1h|1d)$') GROUP BY _table",
    );
    let right = totals.lines().filter(|line| line.ends_with(&format!("\t{expected}")));
    assert_eq!(right.count(), 16, "expected {expected} in each:\n{totals}");
}

fn provisioned(path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{}/provisioning/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap())
        .unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}
