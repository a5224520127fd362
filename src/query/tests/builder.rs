use serde_json::{Value, json};

use super::{IN_WEEK, WEEK, assert_refused, sql, sql_in, tables};
use crate::query::Window;
use crate::query::schema::Source;
use crate::sql::TableName;

fn built(mut builder: Value) -> Value {
    builder["table"] = json!("ev");
    json!({ "editorType": "builder", "builder": builder, "meta": { "timezone": "Europe/Berlin" } })
}

#[test]
fn measures() {
    let good = json!([{ "key": "rating", "operator": "=", "value": "good" }]);
    for (measure, expected) in [
        (json!({}), "count() AS count"),
        (json!({ "aggregate": "avg", "column": "v", "alias": "v" }), "avg(ev.v) AS v"),
        (json!({ "aggregate": "percentile", "column": "v", "percentile": 99.9 }), "quantile(0.999)(v) AS `p99.9_v`"),
        (
            json!({ "aggregate": "percentile", "column": "v", "percentile": "75", "exact": true, "filters": good }),
            "quantileExactIf(0.75)(v, rating = 'good') AS p75_v",
        ),
        (json!({ "aggregate": "distinct", "column": "path" }), "uniq(path) AS distinct_path"),
        (json!({ "aggregate": "distinct", "column": "user" }), "uniqCombined(12)(user) AS distinct_user"),
        (json!({ "aggregate": "distinct", "column": "user", "exact": true }), "uniqExact(user) AS distinct_user"),
        (json!({ "aggregate": "share", "filters": good }), "countIf(rating = 'good') / count() AS share"),
    ] {
        assert_eq!(sql(built(json!({ "measures": [measure] }))), format!("SELECT {expected} FROM ev"));
    }
    assert_eq!(sql(built(json!({ "measures": [{}, {}] }))), "SELECT count() AS count, count() AS count_2 FROM ev");
}

#[test]
fn a_half_filled_builder_says_what_it_lacks() {
    assert_refused(built(json!({ "measures": [{ "aggregate": "sum" }] })), "sum needs a column");
    assert_refused(built(json!({ "measures": [{ "aggregate": "share" }] })), "share needs a filter");
    assert_refused(built(json!({ "measures": [{ "aggregate": "percentile", "column": "v" }] })), "0 to 100");
    assert_refused(built(json!({ "groups": [{ "key": "sight" }] })), "db.ev has no column sight");
    assert_refused(built(json!({ "timeColumn": "site" })), "cannot be the time column");
    assert_refused(built(json!({ "timeColumn": "ts", "step": "1h) x" })), "is not a step");
}

#[test]
fn top_groups_are_ranked_over_the_whole_range() {
    let top = |step| {
        built(json!({ "timeColumn": "ts", "step": step, "groups": [{ "key": "status" }], "top": { "count": 3 } }))
    };
    assert_eq!(
        sql(top("1d")),
        format!(
            "SELECT toStartOfDay(ts, 'Europe/Berlin') AS time, toString(ev.status) AS status, count() AS count FROM ev \
             WHERE {IN_WEEK} AND ev.status IN ( SELECT ev.status FROM ev WHERE {IN_WEEK} GROUP BY ev.status \
             ORDER BY count() DESC, ev.status LIMIT 3 ) GROUP BY time, ev.status ORDER BY time, ev.status"
        )
    );
    assert!(
        sql(top("none")).ends_with(&format!("{IN_WEEK} GROUP BY ev.status ORDER BY count DESC, ev.status LIMIT 3"))
    );
}

#[test]
fn the_automatic_step_snaps_only_to_a_rollup_that_fits_and_leaves_enough_points() {
    let step = |group: &str, hours: i64, interval_ms| {
        let query = built(json!({ "timeColumn": "ts", "groups": [{ "key": group }] }));
        let written = sql_in(query, Window { to_ms: WEEK.from_ms + hours * 3_600_000, interval_ms, ..WEEK });
        written[..written.find(" AS time").unwrap()].replace("SELECT toStartOfInterval(toDateTime(ts), INTERVAL ", "")
    };
    assert_eq!(step("site", 24, 60_000), "3600 second)");
    assert_eq!(step("site", 23, 60_000), "60 second)");
    assert_eq!(step("path", 24, 60_000), "60 second)");
    assert_eq!(step("site", 2400, 5_400_000), "7200 second)");
    assert_eq!(step("site", 2400, 14_400_000), "14400 second)");
    assert_eq!(step("site", 24_000, 86_400_000), "SELECT toStartOfDay(ts, 'Europe/Berlin')");
    assert_eq!(step("site", 24_000, 604_800_000), "SELECT toStartOfInterval(ts, INTERVAL 1 week, 'Europe/Berlin')");
}

#[test]
fn a_date_column_takes_the_viewers_days() {
    let late = Window { to_ms: WEEK.to_ms + 13 * 3_600_000, ..WEEK };
    assert_eq!(
        sql_in(built(json!({ "timeColumn": "day" })), late),
        "SELECT day AS time, count() AS count FROM ev WHERE day >= toDate('2025-03-01') AND day <= toDate('2025-03-09') \
         GROUP BY time ORDER BY time"
    );
}

#[test]
fn variables_in_filters_and_groups() {
    let with = |operator: &str, variable: Value| {
        let filters = json!([{ "key": "site", "operator": operator, "value": "$s" }]);
        let mut query = built(json!({ "filters": filters, "groups": [{ "key": "$by" }] }));
        query["variables"] = json!({ "s": variable, "by": { "value": ["path", "tags['plan']"] } });
        sql(query)
    };
    assert_eq!(
        with("=", json!({ "value": ["a", "l'eau"] })),
        "SELECT path, tags['plan'] AS plan, count() AS count FROM ev WHERE site IN ('a', 'l\\'eau') \
         GROUP BY path, tags['plan'] ORDER BY path, tags['plan']"
    );
    assert!(with("=", json!({ "value": ["a"], "all": true })).contains("WHERE 1=1 GROUP"));
    assert!(with("!=", json!({ "value": ["a"], "all": true })).contains("WHERE site NOT IN ('a') GROUP"));
    assert!(with("!=", json!({ "value": "" })).contains("WHERE site NOT IN ('') GROUP"));
}

#[test]
fn choices_mark_what_rollups_serve() {
    let choices = json!(tables()[&Source::Table(TableName::new("db", "ev"))].choices());
    let marked = |list: &str, name: &str| {
        let items = choices[list].as_array().unwrap().iter();
        json!(items.filter(|item| item["accelerated"] == true).map(|item| &item[name]).collect::<Vec<_>>())
    };
    assert_eq!(choices["timeColumn"], "ts");
    assert_eq!(marked("columns", "name"), json!(["ts", "site", "status", "tags['plan']"]));
    assert_eq!(marked("steps", "step"), json!(["1h", "6h", "1d", "1w", "1M"]));
    let good = json!([{ "key": "rating", "operator": "=", "value": "good" }]);
    assert_eq!(
        choices["measures"],
        json!([
            { "aggregate": "count" },
            { "aggregate": "percentile", "column": "v" },
            { "aggregate": "distinct", "column": "user" },
            { "aggregate": "count", "filters": good },
            { "aggregate": "share", "filters": good },
        ])
    );
}
