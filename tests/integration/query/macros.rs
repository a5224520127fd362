use super::{events, labels, whole};
use crate::support::*;

#[test]
fn range_macros_include_both_ends() {
    let db = Database::with(
        "CREATE TABLE t (n UInt8, ts DateTime64(3, 'UTC'), d Date MATERIALIZED toDate(ts)) ENGINE = MergeTree ORDER BY n;
         INSERT INTO t VALUES (1, '2026-02-28 23:59:59'), (2, '2026-03-01 09:59:59.999'), (3, '2026-03-01 10:00:00'),
            (4, '2026-03-01 10:00:00.250'), (5, '2026-03-01 11:00:00'), (6, '2026-03-01 11:00:00.750'),
            (7, '2026-03-01 11:00:00.751'), (8, '2026-03-02 00:00:00')",
    );
    for (condition, rows) in [
        ("$__timeFilter(ts)", json!([3, 4, 5])),
        ("$__timeFilter_ms(ts)", json!([4, 5, 6])),
        ("$__dateFilter(d)", json!([2, 3, 4, 5, 6, 7])),
        ("$__dateTimeFilter(d, ts)", json!([3, 4, 5])),
        ("$__dt(d, ts)", json!([3, 4, 5])),
        ("$__timeFrom(ts)", json!([3, 4, 5, 6, 7, 8])),
        ("$__timeTo(ts)", json!([1, 2, 3, 4, 5])),
        ("ts IN (SELECT ts FROM t WHERE ts = $__fromTime OR ts = $__toTime)", json!([3, 5])),
        ("ts = $__fromTime_ms OR ts = $__toTime_ms", json!([4, 6])),
        ("toUnixTimestamp64Milli(ts) IN (${__from}, $__to)", json!([4, 6])),
        ("ts = parseDateTime64BestEffort('${__to:date}')", json!([6])),
        (r"'a\'b -- c' != '' AND $__timeFilter(ts) -- $__timeTo(x)", json!([3, 4, 5])),
    ] {
        let query = db.query(&format!("SELECT n FROM t WHERE {condition}\nORDER BY n"));
        let answer = query.range("2026-03-01 10:00:00.250", "2026-03-01 11:00:00.750").run();
        assert_eq!(answer.column("n"), rows, "{condition}");
    }
}

#[test]
fn bucket_macros() {
    let db = Database::new();
    let bucket = |call: &str, interval_ms: u32| {
        let sql =
            format!("WITH toDateTime64('2026-03-04 20:47:13.789', 3, 'UTC') AS ts, toDate(ts) AS d SELECT {call}");
        db.query(&sql).set("intervalMs", interval_ms).set("meta", json!({ "timezone": "Asia/Kolkata" })).run().value()
    };
    for (call, interval_ms, start) in [
        ("$__timeInterval(ts)", 600_000, "2026-03-04 20:40"),
        ("$__timeInterval(ts)", 200, "2026-03-04 20:47:13"),
        ("$__timeInterval_ms(ts)", 200, "2026-03-04 20:47:13.600"),
        ("$__timeGroup(ts, 15m)", 200, "2026-03-04 20:45"),
        ("$__timeGroup(ts, '1d')", 200, "2026-03-04"),
        ("$__timeStep(ts, 1h)", 200, "2026-03-04 20:00"),
        ("$__timeStep(ts, 1d)", 200, "2026-03-05T00:00+05:30"),
        ("$__timeStep(ts, 1w)", 200, "2026-03-02T00:00+05:30"),
        ("$__timeStep(ts, 1M)", 200, "2026-03-01T00:00+05:30"),
        ("$__timeStep(ts, 1y)", 200, "2026-01-01T00:00+05:30"),
        ("$__timeStep(ts, 2d)", 200, "2026-03-04T00:00+05:30"),
        ("$__dateStep(d, 1h)", 200, "2026-03-04T00:00+05:30"),
        ("$__dateStep(d, 2d)", 200, "2026-03-04T00:00+05:30"),
        ("$__dateStep(d, 1M)", 200, "2026-03-01T00:00+05:30"),
    ] {
        assert_eq!(bucket(call, interval_ms), ms(start), "{call}");
    }
    let intervals = db.query("SELECT '$__interval', $__interval_s, $__interval_ms").interval(300);
    assert_eq!(intervals.run().rows(), json!([["5m", 300, 300_000]]));
}

#[test]
fn statement_macros() {
    let db = Database::with(
        "CREATE TABLE c (ts DateTime('UTC'), code UInt16, n UInt32) ENGINE = MergeTree ORDER BY ts;
         INSERT INTO c VALUES ('2026-03-01 09:00:00', 200, 1), ('2026-03-01 10:00:10', 200, 60),
            ('2026-03-01 10:01:10', 200, 90), ('2026-03-01 10:01:20', 200, 120), ('2026-03-01 10:03:00', 200, 360),
            ('2026-03-01 10:04:00', 200, 30), ('2026-03-01 10:01:00', 404, 7)",
    );
    let query = |sql: &str| db.query(sql).range("2026-03-01 10:00", "2026-03-01 10:05");
    for (call, values) in [
        ("$__columns(ts, code, sum(n))", json!([60, 210, 360, 30])),
        ("$__rateColumns(ts, code, sum(n))", json!(["NaN", 3.5, 3, 0.5])),
        ("$__rateColumns(ts, code, sum(n) + sum(n))", json!(["NaN", 7, 6, 1])),
        ("$__increaseColumns(ts, code, n)", json!(["NaN", 60, 240, "NaN"])),
        ("$__perSecondColumns(ts, code, n)", json!(["NaN", 1, 2, "NaN"])),
    ] {
        let series = query(&format!("{call} FROM c;")).format(Format::TimeSeries).run();
        assert_eq!(series.frame().names(), ["t", "value", "value"]);
        assert_eq!(labels(&series, "metric"), ["200", "404"]);
        assert_eq!(series.column("value"), values, "{call}");
    }
    assert_eq!(query("$__lttb(3, ts, n) FROM c WHERE code = 200").run().column("n"), json!([60, 360, 30]));
    let grouped = query("$__lttb(auto, toStartOfMinute(ts) AS minute, sum(n)) FROM c GROUP BY minute").run();
    assert_eq!((grouped.frame().names(), grouped.column("y")), (vec!["minute", "y"], json!([60, 217, 360, 30])));
}

#[test]
fn a_statement_macro_is_accelerated() {
    let db = events();
    for call in ["$__columns(ts, site, count())", "$__rateColumns(ts, status AS code, sum(v) AS v_rate)"] {
        whole(db.query(&format!("{call} FROM ev"))).interval(7200).equals_raw().assert_via(&["hourly"]);
    }
}

#[test]
fn sql_snaps_its_interval_only_when_asked() {
    let db = events();
    let sql = "SELECT $__timeInterval(ts) AS t, count() AS n FROM ev WHERE $__timeFilter(ts) GROUP BY t ORDER BY t";
    let query = whole(db.query(sql)).interval(600);
    let kept = query.equals_raw();
    assert_eq!((kept.accelerated(), kept.column("n")), (false, json!(vec![5; 432])));
    assert_eq!(query.set("snapInterval", true).equals_raw().assert_via(&["hourly"]).column("n"), json!(vec![30; 72]));
}

#[test]
fn a_rule_runs_with_grafanas_time_variables_and_no_interval() {
    let db = events();
    let sql = "SELECT $__timeInterval(ts) AS t, count() / $__interval_s AS n FROM ev \
               WHERE ts BETWEEN fromUnixTimestamp64Milli(${__from}) AND toDateTime(${__to:date:seconds}) GROUP BY t ORDER BY t";
    let rule = db.query(sql).range("2026-03-01 10:00", "2026-03-01 10:05").interval(0).format(Format::TimeSeries);
    assert_eq!(rule.alert().unwrap().frame().fields[1].values, [1, 1, 1]);
}

#[test]
fn an_unknown_macro_and_a_rules_variable_are_named() {
    let db = events();
    assert!(db.query("SELECT 1 FROM ev WHERE $__timeFliter(ts)").error().contains("$__timeFliter"));
    for condition in ["site = '$site'", "site IN ($site)", "$__conditionalAll(site = 'a', $site)"] {
        let failure = db.query(&format!("SELECT count() FROM ev WHERE {condition}")).alert().unwrap_err();
        assert!(failure.message.contains("$site"), "{}", failure.message);
    }
}
