//! The frames of each saved `format`.

use super::{assert_says, series};
use crate::support::*;

fn requests() -> Database {
    Database::with(
        "CREATE TABLE r (t DateTime('UTC'), site String, status UInt16) ORDER BY t;
         INSERT INTO r VALUES (0, 'b', 200), (0, 'b', 200), (0, 'a', 500), (60, 'b', 500), (120, 'a', 200)",
    )
}

#[test]
fn a_time_series_is_one_wide_frame_ordered_by_column_then_labels() {
    let db = requests();
    for (format, order) in [(0, "t"), (256, "t DESC")] {
        let sql = format!("SELECT site, count() AS n, t, max(status) AS m FROM r GROUP BY t, site ORDER BY {order}");
        let answer = db.query(&sql).set("format", format).run();
        assert_eq!((answer.frame().name.as_str(), &answer.meta()["type"]), ("A", &json!("timeseries-wide")));
        assert_eq!(answer.frame().kinds(), ["time.Time", "*uint16", "*uint16", "*uint64", "*uint64"]);
        assert_eq!(answer.column("t"), json!([0, 60_000, 120_000]));
        let expected = json!([
            ["m", {"site": "a"}, [500, null, 200]],
            ["m", {"site": "b"}, [200, 500, null]],
            ["n", {"site": "a"}, [1, null, 1]],
            ["n", {"site": "b"}, [2, 1, null]],
        ]);
        assert_eq!(series(&answer), expected);
    }
}

#[test]
fn rows_without_a_label_or_a_time_stay_as_they_are() {
    let db = requests();
    for sql in [
        "SELECT t, status, count() FROM r GROUP BY ALL ORDER BY t DESC, status",
        "SELECT site, count() FROM r GROUP BY site ORDER BY site DESC",
        "SELECT t, site FROM r ORDER BY t, site",
    ] {
        assert_eq!(db.query(sql).format(Format::TimeSeries).run().rows(), db.query(sql).run().rows(), "{sql}");
    }
    assert_eq!(db.query("SELECT [1]").format(Format::TimeSeries).run().value(), "[1]");
}

#[test]
fn format_4_and_the_builder_make_a_series_of_each_numeric_status() {
    let db = requests();
    for sql in [
        "SELECT t, status, count() AS n FROM r GROUP BY t, status ORDER BY t DESC",
        "SELECT t, r.status AS status, count() AS n FROM r GROUP BY 1, 2 ORDER BY t DESC",
        "SELECT t, status, count() AS n FROM r GROUP BY ALL ORDER BY t DESC",
        "SELECT * FROM (SELECT t, status, count() AS n FROM r GROUP BY t, status) ORDER BY t DESC",
        "WITH g AS (SELECT t, status, count() AS n FROM r GROUP BY t, status) SELECT t, status, n FROM g ORDER BY t DESC",
    ] {
        let answer = db.query(sql).format(Format::Multi).run();
        assert_eq!(
            series(&answer),
            json!([["n", {"status": "200"}, [2, 1]], ["n", {"status": "500"}, [1, 1]]]),
            "{sql}"
        );
        assert_eq!(answer.frames[0].field("t").values, [0, 120_000]);
        assert!(answer.frames.iter().all(|frame| frame.meta["type"] == "timeseries-multi"));
        assert!(answer.indicator().is_object() && answer.frames[1].meta["custom"].is_null());
    }
    let builder = json!({"table": "r", "timeColumn": "t", "groups": [{"key": "status"}], "measures": [], "step": "1m"});
    let query = db.query_json(json!({"editorType": "builder", "builder": builder})).range_ms(0, 180_000);
    let expected = json!([["count", {"status": "200"}, [2, null, 1]], ["count", {"status": "500"}, [1, 1, null]]]);
    assert_eq!(series(&query.format(Format::TimeSeries).run()), expected);
}

#[test]
fn nulls_and_repeats_are_not_lost_in_silence() {
    let db = Database::new();
    let run = |rows: &str| {
        let sql = format!("SELECT * FROM values('t Nullable(DateTime), k Nullable(String), v UInt8', {rows})");
        db.query(&sql).format(Format::TimeSeries).run()
    };
    assert_eq!(series(&run("(0, NULL, 1)")), json!([["v", {"k": ""}, [1]]]));
    assert_eq!(series(&run("(0, NULL, 1), (0, '', 2)")), json!([["v", {"k": ""}, [2]], ["v", {"k": "NULL"}, [1]]]));
    let answer = run("(0, 'a', 1), (0, 'a', 2), (NULL, 'a', 3)");
    assert_eq!((answer.frame().kinds()[0], series(&answer)), ("time.Time", json!([["v", {"k": "a"}, [2]]])));
    assert_says(&answer.notices()[1], "NULL for their time");
    assert_says(&answer.notices()[1], "same time and labels");
    assert_eq!(series(&run("(NULL, 'a', 3)")), json!([]));
}

#[test]
fn no_rows_keep_a_tables_columns_and_give_a_graph_no_fields() {
    let db = requests();
    let query = db.query("SELECT t, site, status FROM r WHERE 0");
    assert_eq!(query.run().frame().names(), ["t", "site", "status"]);
    for format in [Format::TimeSeries, Format::Multi] {
        let answer = query.clone().format(format).run();
        assert!(answer.frame().fields.is_empty() && answer.indicator().is_object());
    }
    assert!(db.query(" ").run().frames.is_empty());
}

#[test]
fn logs_get_their_attributes_as_labels() {
    let db = Database::new();
    let sql = "SELECT now() AS timestamp, map('k', 'v') AS LogAttributes, 'hi' AS body, \
               map('host', map('name', 'h')) AS ResourceAttributes";
    let answer = db.query(sql).format(Format::Logs).run();
    assert_eq!(answer.meta()["preferredVisualisationType"], "logs");
    assert_eq!(answer.frame().names(), ["timestamp", "body", "labels"]);
    assert_eq!(answer.column("labels"), json!([{"LogAttributes.k": "v", "ResourceAttributes.host.name": "h"}]));
    let own = db.query(&format!("{sql}, map('a', 'b') AS labels")).format(Format::Logs).run();
    assert_eq!((own.frame().fields.len(), own.column("labels")), (5, json!([{"a": "b"}])));
}

#[test]
fn a_trace_keeps_its_tags_as_json() {
    let db = Database::new();
    let sql = "SELECT 'abc' AS traceID, 1.5 AS duration, [map('key', 'k', 'value', 'v')] AS tags";
    let answer = db.query(sql).format(Format::Trace).run();
    assert_eq!(answer.meta()["preferredVisualisationType"], "trace");
    assert_eq!(answer.rows(), json!([["abc", 1.5, [{"key": "k", "value": "v"}]]]));
}

#[test]
fn an_answer_says_what_ran() {
    let db = requests();
    let answer = db.query("SELECT site FROM r WHERE t >= $__fromTime").range_ms(60_000, 1 << 40).run();
    assert_says(answer.executed_sql(), "toDateTime(60)");
    assert_eq!(answer.notices().len(), 1);
    assert_says(&answer.notices()[0], "Not accelerated");
    assert_eq!(answer.meta()["stats"][0], json!({"displayName": "Rows returned", "value": 2}));
}

#[test]
fn the_row_limit_makes_a_panel_warn_and_a_rule_fail() {
    let db = Database::new();
    let source = db.source(json!({"rowLimit": "10"}));
    assert_eq!(source.query("SELECT number FROM numbers(10) SETTINGS max_block_size = 5").run().notices().len(), 1);
    let query = source.query("SELECT number FROM numbers(11) SETTINGS max_block_size = 5");
    let answer = query.run();
    assert_eq!(answer.column("number"), (0..10).collect::<Value>());
    assert_says(&answer.notices()[1], "more than 10 rows");
    assert_says(&query.alert().unwrap_err().message, "row limit");
}

#[test]
fn too_many_series_or_points_are_refused() {
    let db = Database::new();
    let error = |sql| db.query(sql).format(Format::TimeSeries).error();
    assert_says(&error("SELECT now(), toString(number), 1 FROM numbers(20001)"), "more than 20000 series");
    assert_says(
        &error("SELECT toDateTime(number), toString(number), 1 FROM numbers(5000)"),
        "more than 20000000 points",
    );
}
