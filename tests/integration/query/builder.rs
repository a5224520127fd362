use super::{events, is, labels, whole};
use crate::support::*;

fn built(db: &Database, mut builder: Value) -> Query<'_> {
    builder["table"] = json!("ev");
    builder.as_object_mut().unwrap().entry("timeColumn").or_insert(json!("ts"));
    whole(db.query_json(json!({ "editorType": "builder", "builder": builder })))
}

#[test]
fn stored_measures_come_from_the_rollup() {
    let db = events();
    let measures = json!([
        { "aggregate": "count" },
        { "aggregate": "sum", "column": "v", "alias": "v" },
        { "aggregate": "avg", "column": "v" },
        { "aggregate": "distinct", "column": "user" },
        { "aggregate": "share", "filters": [is("rating", "good")] },
        { "aggregate": "share", "filters": [is("site", "a")] },
    ]);
    let totals = built(&db, json!({ "step": "none", "measures": measures })).equals_raw();
    assert_eq!(totals.frame().names(), ["count", "v", "avg_v", "distinct_user", "share", "share_2"]);
    assert_eq!(totals.assert_via(&["hourly"]).rows(), json!([[2160, 2_331_720, 1079.5, 7, 1.0 / 3.0, 0.5]]));

    let p75 = json!({ "step": "1d", "measures": [{ "aggregate": "percentile", "column": "v", "percentile": 75 }] });
    built(&db, p75).approximate(&["p75_v"]).equals_raw().assert_via(&["hourly"]);
}

#[test]
fn exact_measures_come_from_raw() {
    let db = events();
    let measures = json!([
        { "aggregate": "distinct", "column": "user", "exact": true },
        { "aggregate": "percentile", "column": "v", "percentile": 50, "exact": true, "filters": [is("path", "/x")] },
        { "aggregate": "count", "column": "geo.city" },
        { "aggregate": "max", "column": "v" },
    ]);
    let answer = built(&db, json!({ "step": "none", "measures": measures })).run();
    assert_eq!((answer.accelerated(), answer.rows()), (false, json!([[7, 1080, 1080, 2159]])));
}

#[test]
fn a_numeric_key_gives_one_labelled_series_per_value() {
    let db = events();
    let builder =
        json!({ "groups": [{ "key": "status" }], "filters": [{ "key": "status", "operator": "<", "value": "400" }] });
    let query = built(&db, builder).interval(600).format(Format::TimeSeries);
    let answer = query.equals_raw();
    assert_eq!(labels(answer.assert_via(&["hourly"]), "status"), ["200", "99"]);
    let hours: Vec<_> = (0..72).map(|hour| ms("2026-03-01") + hour * 3_600_000).collect();
    assert_eq!((answer.column("time"), answer.column("count")), (json!(hours), json!(vec![18; 72])));
    assert_eq!(labels(&query.alert().unwrap(), "status"), ["200", "99"]);

    let totals = built(&db, json!({ "step": "none", "groups": [{ "key": "status" }] }));
    assert_eq!(totals.equals_raw().assert_via(&["hourly"]).rows(), json!([["99", 432], ["200", 1296], ["404", 432]]));
    assert_eq!(labels(&totals.alert().unwrap(), "status").len(), 3);
}

#[test]
fn the_step_is_not_snapped_where_that_would_not_help() {
    let db = events();
    let points = |query: Query| query.interval(600).run().frame().rows().len();
    assert_eq!(points(built(&db, json!({})).range("2026-03-01", "2026-03-01 05:59")), 36);
    assert_eq!(points(built(&db, json!({ "filters": [is("path", "/x")] }))), 432);
    assert_eq!(points(built(&db, json!({})).set("adhocFilters", json!([is("path", "/x")]))), 432);
    assert_eq!(points(built(&db, json!({})).set("adhocFilters", json!([is("site", "a")]))), 72);
}

#[test]
fn days_follow_the_dashboards_time_zone() {
    let db = events();
    let days = |zone: &str, column: &str| {
        let query = built(&db, json!({ "step": "1d", "timeColumn": column }));
        query.set("meta", json!({ "timezone": zone })).equals_raw()
    };
    let berlin = days("Europe/Berlin", "ts");
    assert_eq!(berlin.assert_via(&["hourly"]).column("count"), json!([690, 720, 720, 30]));
    assert_eq!(berlin.column("time")[0], ms("2026-03-01T00:00+01:00"));
    assert_eq!(days("Asia/Kolkata", "ts").column("count"), json!([555, 720, 720, 165]));
    assert_eq!(days("utc", "ts").column("count"), json!([720, 720, 720]));
    assert_eq!(days("Europe/Berlin", "day").rows()[2], json!([ms("2026-03-03T00:00+01:00"), 720]));
}

#[test]
fn top_n_keeps_the_same_groups_in_every_bucket() {
    let db = events();
    let top = |groups: Value, top: Value| {
        built(&db, json!({ "step": "1d", "groups": groups, "top": top })).format(Format::TimeSeries).equals_raw()
    };
    let site = json!([{ "key": "site" }]);
    assert_eq!(labels(top(site.clone(), json!({ "count": 2 })).assert_via(&["hourly"]), "site"), ["a", "b"]);
    assert_eq!(labels(&top(site, json!({ "count": 1, "ascending": true })), "site"), ["c"]);
    let pair = top(json!([{ "key": "site" }, { "key": "status" }]), json!({ "count": 1 }));
    assert_eq!([labels(pair.assert_via(&["hourly"]), "site"), labels(&pair, "status")], [["a"], ["200"]]);
    assert_eq!(top(json!([{ "key": "geo.city" }]), json!({ "count": 1 })).column("count"), json!([360, 360, 360]));
    assert_eq!(labels(&top(json!([{ "key": "tags['plan']" }]), json!({ "count": 1 })), "plan"), ["free"]);
}

#[test]
fn columns_named_like_the_results_are_not_hidden_by_them() {
    let db = Database::with(
        "CREATE TABLE ev (time DateTime64(3, 'UTC'), count UInt8, `group` String, epoch UInt32 MATERIALIZED toUInt32(time))
         ENGINE = MergeTree ORDER BY time;
         INSERT INTO ev VALUES ('2026-03-01 10:10:00', 1, 'g'), ('2026-03-01 10:40:00', 1, 'g'), ('2026-03-01 10:50:00', 2, 'g')",
    );
    for time in ["time", "epoch"] {
        let builder =
            json!({ "timeColumn": time, "step": "1h", "groups": [{ "key": "group" }], "filters": [is("count", "1")] });
        let answer = built(&db, builder).range("2026-03-01 10:30", "2026-03-01 12:00").run();
        assert_eq!(answer.rows(), json!([[ms("2026-03-01 10:00"), "g", 1]]));
    }
}

#[test]
fn a_builder_opens_as_sql_with_the_same_answer() {
    let db = events();
    let builder =
        json!({ "table": "ev", "timeColumn": "ts", "groups": [{ "key": "site" }], "filters": [is("status", "$code")] });
    let query =
        json!({ "editorType": "builder", "builder": builder, "variables": { "code": { "value": ["99", "404"] } } });
    let (status, reply) = db.post("sql", json!({ "query": query }));
    let sql = reply["sql"].as_str().unwrap();
    assert!(status == 200 && sql.contains("$__timeFilter(ts)") && sql.contains("$code"), "{reply}");
    let as_sql = whole(db.query(sql)).set("variables", query["variables"].clone()).equals_raw();
    assert_eq!(as_sql.assert_via(&["hourly"]).rows(), whole(db.query_json(query)).run().rows());
    assert_eq!(as_sql.rows()[0], json!([ms("2026-03-01"), "a", 6]));
}

#[test]
fn a_grouped_rule_over_an_empty_range_has_no_data() {
    let db = events();
    for step in ["auto", "none"] {
        let rule = built(&db, json!({ "step": step, "groups": [{ "key": "site" }] })).format(Format::TimeSeries);
        let answer = rule.range("2026-04-01", "2026-04-03").alert().unwrap();
        assert!(answer.frames.iter().all(|frame| frame.fields.is_empty()), "{answer:?}");
    }
}

#[test]
fn top_n_and_filters_work_on_a_distributed_table() {
    let db = events();
    db.sql("CREATE TABLE everywhere AS ev ENGINE = Distributed(two_shards, $db, ev)");
    let builder = json!({ "table": "everywhere", "timeColumn": "ts", "step": "none", "groups": [{ "key": "status" }], "top": { "count": 1 } });
    let total =
        db.sql("SELECT count() FROM everywhere WHERE site = 'a' AND status = 200").trim().parse::<u64>().unwrap();
    let query = |builder| {
        whole(db.query_json(json!({ "editorType": "builder", "builder": builder, "adhocFilters": [is("site", "a")] })))
    };
    assert_eq!(query(builder.clone()).equals_raw().rows(), json!([["200", total]]));
    let mut stepped = builder;
    stepped["step"] = json!("1y");
    let answer = query(stepped).set("meta", json!({ "timezone": "UTC" })).equals_raw();
    assert_eq!(answer.rows(), json!([[ms("2026-01-01"), "200", total]]));
    assert!(answer.executed_sql().contains("GLOBAL IN"), "{}", answer.explanation());
}

#[test]
fn a_percentile_uses_whichever_sketch_is_stored() {
    let db = Database::with(
        "CREATE TABLE ev (ts DateTime('UTC'), a Float64, b Float64, c Float64, d Float64) ENGINE = MergeTree ORDER BY ts;
         CREATE MATERIALIZED VIEW hourly ENGINE = AggregatingMergeTree ORDER BY hour AS
         SELECT toStartOfHour(ts) AS hour, countState() AS n, quantileDDState(0.02, 0.5)(a) AS qa,
            quantilesTimingState(0.5, 0.9)(b) AS qb, quantileBFloat16State(c) AS qc, medianState(d) AS qd
         FROM ev GROUP BY hour;
         INSERT INTO ev SELECT toDateTime('2026-03-01', 'UTC') + 120 * number, number AS v, v, v, v FROM numbers(1000)",
    );
    let measures =
        ["a", "b", "c", "d"].map(|column| json!({ "aggregate": "percentile", "column": column, "percentile": 75 }));
    built(&db, json!({ "step": "none", "measures": measures })).equals_raw().assert_accelerated();
}
