use serde_json::{Value, json};

use super::{assert_refused, sql};
use crate::query::{Acceleration, Format, Query};

fn read(query: Value) -> Query {
    Query::from_json(query.to_string().as_bytes()).unwrap()
}

#[test]
fn formats_are_numbers_or_words() {
    for (saved, format) in [
        (json!(0), Format::TimeSeries),
        (json!(256), Format::TimeSeries),
        (json!(null), Format::TimeSeries),
        (json!("time_series"), Format::TimeSeries),
        (json!(1), Format::Table),
        (json!("1"), Format::Table),
        (json!(" Table"), Format::Table),
        (json!("logs"), Format::Logs),
        (json!(3), Format::Trace),
        (json!(4), Format::Multi),
    ] {
        assert_eq!(read(json!({ "format": saved })).format, format, "{saved}");
    }
}

#[test]
fn null_is_the_default_everywhere() {
    let keys = "rawSql editorType builder format acceleration cache snapInterval meta adhocFilters variables table";
    let query = read(Value::Object(keys.split(' ').map(|key| (key.to_owned(), Value::Null)).collect()));
    assert!(query.is_empty() && query.cache && !query.snap_interval);
    assert_eq!((query.acceleration, query.timezone()), (Acceleration::Auto, None));
}

#[test]
fn provisioned_yaml_may_turn_words_into_booleans_and_back() {
    let query = read(json!({ "acceleration": false, "cache": "false", "snapInterval": "true" }));
    assert_eq!((query.acceleration, query.cache, query.snap_interval), (Acceleration::Off, false, true));
    assert_refused(json!({ "acceleration": "never" }), "never");
}

#[test]
fn the_official_builders_queries_run_by_their_sql() {
    let options = json!({ "table": "ev", "mode": "list", "fields": ["site"] });
    let v3 = json!({ "queryType": "builder", "builderOptions": options, "selectedFormat": 4, "rawSql": "SELECT 3" });
    let v4 = json!({
        "editorType": "builder", "builderOptions": options, "meta": { "builderOptions": options }, "rawSql": "SELECT 4"
    });
    assert_eq!((sql(v3), sql(v4)), ("SELECT 3".into(), "SELECT 4".into()));
}

#[test]
fn a_leftover_builder_does_not_touch_a_sql_query() {
    let builder = json!({ "table": "ev", "measures": [{ "aggregate": "mode" }] });
    assert_eq!(sql(json!({ "editorType": "sql", "rawSql": "SELECT 1", "builder": builder })), "SELECT 1");
    assert_refused(json!({ "editorType": "builder", "rawSql": "SELECT 1", "builder": builder }), "mode");
}
