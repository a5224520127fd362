//! A database and a data source per test, queries through Grafana's routes, and raw as the oracle.
//!
//! ```ignore
//! let db = Database::with("CREATE TABLE ev ...; CREATE MATERIALIZED VIEW ... TO hourly ...; INSERT INTO ev ...");
//! let query = db.query("SELECT count() FROM ev WHERE $__timeFilter(ts)").range("2026-03-01 10:30", "2026-03-02");
//! query.equals_raw().assert_via(&["hourly"]);
//! ```

mod answer;
mod bounds;
mod clickhouse;
mod compare;
mod grafana;
mod query;
mod tests;

use std::sync::LazyLock;

pub(crate) use answer::{Answer, Failure, Field, Frame};
pub(crate) use clickhouse::{Database, User, clickhouse_url, has_query_log, is_at_least};
pub(crate) use compare::{exactly, within_bounds};
pub(crate) use grafana::{DataSource, grafana, grafana_url, send};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
pub(crate) use query::{Format, Query, run_together};
use reqwest::blocking::Client;
pub(crate) use serde_json::{Value, json};

pub(crate) static HTTP: LazyLock<Client> =
    LazyLock::new(|| Client::builder().no_proxy().timeout(std::time::Duration::from_secs(120)).build().unwrap());

/// Epoch milliseconds of a UTC time such as `2026-03-01` or `2026-03-01 10:30:00.250`.
pub(crate) fn ms(time: &str) -> i64 {
    let zoned = || TimeZone::UTC.to_timestamp(time.parse::<DateTime>().unwrap()).unwrap();
    time.parse::<Timestamp>().unwrap_or_else(|_| zoned()).as_millisecond()
}

/// Waits out the 2 s within which the plugin promises to see a change.
pub(crate) fn let_changes_show() {
    std::thread::sleep(std::time::Duration::from_secs(2));
}

/// Waits for something that happens in the background.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("it did not happen within a minute");
}

fn server_url(variable: &str) -> String {
    let url = std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set: run `make test`"));
    url.trim_end_matches('/').to_owned()
}

fn unique_name() -> String {
    format!("test_{}", &uuid::Uuid::new_v4().simple().to_string()[..12])
}
