//! A family's `panels.sql` as an exported dashboard. The advice benchmark uses this too.

use serde_json::{Value, json};

/// Each query's title and SQL.
pub(crate) fn panels(script: &str) -> impl Iterator<Item = (&str, &str)> {
    script.split_terminator(";\n").map(|panel| panel.trim().trim_start_matches("-- ").split_once('\n').unwrap())
}

pub(crate) fn exported(script: &str, from: &str, interval: &str) -> String {
    let panel = |(title, sql)| json!({ "title": title, "interval": interval, "targets": [{ "rawSql": sql }] });
    json!({ "time": { "from": from, "to": "now" }, "panels": panels(script).map(panel).collect::<Value>() }).to_string()
}
