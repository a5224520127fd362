mod adhoc;
mod builder;
mod limits;
mod macros;
mod saved;
mod variables;

use itertools::Itertools;
use serde_json::{Value, json};

use super::schema::{Column, Rollup, Source, Table, Tables};
use super::{Draft, Finished, Query, Window};
use crate::error::Result;
use crate::sql::types::Type;
use crate::sql::{TableName, parse_expr};

/// 2025-03-01 10:30:15.250 to 2025-03-08 10:30:15.750 UTC, by minutes.
const WEEK: Window = Window { from_ms: 1_740_825_015_250, to_ms: 1_741_429_815_750, interval_ms: 60_000 };
const IN_WEEK: &str = "ts >= toDateTime(1740825015) AND ts <= toDateTime(1741429815)";

fn table(columns: &[(&str, &str)], rollups: Vec<Rollup>) -> Table {
    let columns = columns.iter().map(|(name, text)| Column { name: name.to_string(), data_type: Type::parse(text) });
    Table { columns: columns.collect(), rollups, distributed: false }
}

fn tables() -> Tables {
    let expressions = |texts: &[&str]| texts.iter().map(|text| parse_expr(text).unwrap()).collect();
    let hourly = Rollup {
        time_column: Some("ts".into()),
        grain_seconds: Some(3600),
        dimensions: expressions(&["site", "status", "tags['plan']"]),
        measures: expressions(&[
            "count()",
            "quantilesTDigest(0.5, 0.9)(v)",
            "uniqCombined(12)(user)",
            "sum(toUInt32(rating = 'good'))",
        ]),
        filter: None,
    };
    let events = [
        ("day", "Date"),
        ("ts", "DateTime"),
        ("site", "LowCardinality(String)"),
        ("path", "String"),
        ("user", "String"),
        ("rating", "Enum8('good' = 1, 'poor' = 2)"),
        ("status", "UInt16"),
        ("v", "Nullable(Float32)"),
        ("ok", "Bool"),
        ("geo.city", "String"),
        ("tags", "Map(LowCardinality(String), String)"),
        ("codes", "Map(UInt8, UInt32)"),
        ("doc", "JSON"),
    ];
    let named = |name| Source::Table(TableName::new("db", name));
    Tables::from([
        (named("ev"), table(&events, vec![hourly])),
        (named("sites"), table(&[("site", "String"), ("owner", "String")], Vec::new())),
        (Source::Function("numbers(9)".into()), table(&[("number", "UInt64")], Vec::new())),
    ])
}

fn finish(query: Value, window: Window) -> Result<Finished> {
    let (query, mut tables) = (Query::from_json(query.to_string().as_bytes())?, tables());
    let text = match query.active_builder()? {
        Some(builder) => {
            let name = builder.table_name(&query.variables, "db")?;
            builder.to_sql(&name, &tables[&Source::Table(name.clone())], &query.variables)?
        }
        None => query.raw_sql.clone(),
    };
    let draft = Draft::new(&text, &query, window, "db")?;
    let needed = draft.needs()?;
    tables.retain(|source, _| needed.contains(source));
    draft.finish(&tables)
}

/// The query's SQL on one line.
#[track_caller]
fn sql_in(query: Value, window: Window) -> String {
    finish(query, window).unwrap().sql.split_whitespace().join(" ")
}

#[track_caller]
fn sql(query: Value) -> String {
    sql_in(query, WEEK)
}

#[track_caller]
fn expand(text: &str) -> String {
    sql(json!({ "rawSql": text }))
}

#[track_caller]
fn assert_refused(query: Value, naming: &str) {
    let message = finish(query, WEEK).unwrap_err().message;
    assert!(message.contains(naming), "{message}");
}
