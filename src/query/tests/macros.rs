use serde_json::json;

use super::{IN_WEEK, WEEK, assert_refused, expand, sql, sql_in};
use crate::query::{MACROS, Window};

const MINUTES: &str = "toStartOfInterval(toDateTime(ts), INTERVAL 60 second)";

#[test]
fn time_macros_write_what_the_official_plugin_writes() {
    let dates = "d >= toDate('2025-03-01') AND d <= toDate('2025-03-08')";
    let (from, to) = ("fromUnixTimestamp64Milli(1740825015250)", "fromUnixTimestamp64Milli(1741429815750)");
    for (text, expected) in [
        ("$__timeFilter(ts)", IN_WEEK),
        ("$__timeFilter_ms(ts)", &format!("ts >= {from} AND ts <= {to}")),
        ("$__dateFilter(d)", dates),
        ("$__dateTimeFilter(d, ts)", &format!("({dates}) AND ({IN_WEEK})")),
        ("$__dt(d,ts)", &format!("({dates}) AND ({IN_WEEK})")),
        ("$__timeFrom(ts) AND $__timeTo(ts)", IN_WEEK),
        ("ts >= $__fromTime AND ts <= $__toTime()", IN_WEEK),
        ("$__fromTime_ms, $__toTime_ms", &format!("{from}, {to}")),
        ("$__timeInterval(ts)", MINUTES),
        ("$__timeInterval_ms(ts)", "toStartOfInterval(toDateTime64(ts, 3), INTERVAL 60000 millisecond)"),
        ("$__timeGroup(ts, '1m')", MINUTES),
        ("$__timeGroup(ts, $__interval)", MINUTES),
        ("$__interval $__interval_s $__interval_ms $__interval_s()", "1m 60 60000 60"),
        ("$__timeInterval($__fromTime)", "toStartOfInterval(toDateTime(toDateTime(1740825015)), INTERVAL 60 second)"),
    ] {
        assert_eq!(expand(text), expected, "{text}");
    }
    assert_eq!(
        sql(json!({ "rawSql": "SELECT $__column FROM $__table", "table": "t", "column": "c" })),
        "SELECT c FROM t"
    );
}

#[test]
fn durations_are_read_as_go_and_grafana_write_them() {
    for (text, seconds) in [
        ("90s", 90),
        ("1h30m", 5400),
        ("1.5h", 5400),
        ("1500ms", 2),
        ("1d", 86_400),
        ("2w", 1_209_600),
        ("1y", 31_536_000),
    ] {
        assert!(expand(&format!("$__timeGroup(ts, {text})")).ends_with(&format!(" {seconds} second)")), "{text}");
    }
    for text in ["0s", "-5m", "100ms", "soon", "5"] {
        assert_refused(json!({ "rawSql": format!("$__timeGroup(ts, {text})") }), text);
    }
}

#[test]
fn arguments_may_hold_anything_that_sql_can() {
    assert_eq!(expand("$__timeFilter (\n ts -- the time, (UTC\n)"), IN_WEEK);
    assert_eq!(expand("$__timeFrom(f(a[1], ',)', `b)`))"), "f(a[1], ',)', `b)`) >= toDateTime(1740825015)");
}

#[test]
fn strings_comments_and_quoted_names_neither_hide_nor_hold_macros() {
    for text in [
        r"'a\'b -- c'",
        "'it''s /* $__timeFilter(x)'",
        "`it's $__nope`",
        "\"$__timeFilter(\"",
        "$t$ it's -- $__nope $t$",
        "/* it's /* $__nope */ $site */",
        "'/find?q=$1'",
    ] {
        assert_eq!(expand(&format!("{text} AND $__timeFilter(ts)")), format!("{text} AND {IN_WEEK}"));
    }
    for mark in ["--", "//", "#"] {
        assert_eq!(
            expand(&format!("{mark} it's $__nope\n$__timeFilter(ts)")),
            format!("{mark} it's $__nope {IN_WEEK}")
        );
    }
    assert_eq!(expand("count() AS \"per $__interval\", '$__interval_s second'"), "count() AS \"per 1m\", '60 second'");
}

#[test]
fn a_rule_gets_grafanas_time_variables() {
    assert_eq!(expand("$__from ${__to} ${__from:date:seconds}"), "1740825015250 1741429815750 1740825015");
    assert_eq!(expand("'${__from:date}' '${__to:date:iso}'"), "'2025-03-01T10:30:15.250Z' '2025-03-08T10:30:15.750Z'");
    assert_eq!(expand("$__range $__range_s ${__range_ms} $__rate_interval"), "604801s 604801 604800500 1m");
    let local = json!({ "rawSql": "'${__from:date:YYYY-MM-DD[T]HH:mm:ss.SSS}'", "meta": { "timezone": "Asia/Tokyo" } });
    assert_eq!(sql(local), "'2025-03-01T19:30:15.250'");
    assert_refused(json!({ "rawSql": "${__from:date:Qo}" }), "Qo");
    assert_eq!(
        sql(json!({ "rawSql": "'${__from:date:Qo}'", "variables": { "__from:date:Qo": { "value": "1st" } } })),
        "'1st'"
    );
    assert_eq!(expand("${__interval:singlequote}"), "'1m'");
}

#[test]
fn an_interval_of_zero_divides_nothing_by_zero() {
    let query = json!({ "rawSql": "$__interval_s $__interval_ms $__timeInterval(ts) $__timeStep(ts)" });
    let bucket = |seconds| format!("toStartOfInterval(toDateTime(ts), INTERVAL {seconds} second)");
    assert_eq!(sql_in(query, Window { interval_ms: 0, ..WEEK }), format!("1 1 {} {}", bucket(1), bucket(900)));
}

#[test]
fn mistakes_are_named() {
    for (text, naming) in [
        ("$__unixEpochFilter(ts)", "$__unixEpochFilter is not known"),
        ("$__timefilter(ts)", "Did you mean $__timeFilter?"),
        ("$__timeFilter", "Write $__timeFilter(column)"),
        ("$__timeFilter(a, b)", "Write $__timeFilter(column)"),
        ("$__dt(a, )", "Write $__dt(date, time)"),
        ("$__timeFilter(f(ts)", "$__timeFilter has no closing"),
        ("WHERE $__adHocFilters('ev')", "after SETTINGS"),
        ("$__columns(ts, site) FROM ev", "Write $__columns(time, key, value)"),
        ("$__columns(ts, site, count())", "followed by FROM"),
        ("$__columns(ts, site, count()) FROM ev GROUP BY site", "Remove the GROUP BY"),
        ("$__columns(ts, site, count()) FROM ev LIMIT 1 WHERE ok", "WHERE must come before LIMIT"),
        ("SELECT * FROM ($__lttb(9, ts, v) FROM ev)", "subquery"),
        ("$__lttb(9, ts, v) FROM ev UNION ALL $__lttb(9, ts, v) FROM ev", "one statement macro"),
        ("$__lttb(0, ts, v) FROM ev", "above 0"),
    ] {
        assert_refused(json!({ "rawSql": text }), naming);
    }
}

#[test]
fn a_statement_macro_keeps_the_clauses_around_it() {
    assert_eq!(
        expand(
            "WITH 5 AS n $__columns(ts, CAST(status AS String) AS code, count() as hits) -- where?\n from ev PREWHERE ok \
             where a or b IN (SELECT 1 LIMIT 1) having hits > n limit 9 settings max_threads = 1; -- done"
        ),
        format!(
            "WITH 5 AS n SELECT {MINUTES} AS t, toString(CAST(status AS String)) AS code, count() AS hits from ev \
             PREWHERE ok WHERE {IN_WEEK} AND (a or b IN (SELECT 1 LIMIT 1)) GROUP BY t, code having hits > n \
             ORDER BY t, code limit 9 settings max_threads = 1"
        )
    );
    assert_eq!(
        expand("$__lttb(auto, ts, v * 2) FROM ev"),
        format!(
            "SELECT point.1 AS ts, point.2 AS y FROM (SELECT arrayJoin(lttb(10080)(ts, v * 2)) AS point FROM ev \
             WHERE {IN_WEEK}) ORDER BY ts"
        )
    );
}

#[test]
fn every_listed_macro_expands() {
    for listed in MACROS {
        let arguments = listed.arguments.iter().map(|&argument| match argument {
            "duration" | "step" => "5m",
            "buckets" => "auto",
            other => other,
        });
        let text = format!("SETTINGS {}({}) FROM ev", listed.name, arguments.collect::<Vec<_>>().join(", "));
        let expanded = sql(json!({ "rawSql": text, "variables": { "variable": { "value": "a" } } }));
        assert!(!expanded.contains('$'), "{expanded}");
    }
}

#[test]
fn sql_keeps_grafanas_interval_unless_it_asks_to_snap() {
    let text = "SELECT $__interval_s, '$__interval', count() FROM ev WHERE $__timeFilter(ts)";
    assert!(sql(json!({ "rawSql": text })).starts_with("SELECT 60, '1m'"));
    assert!(sql(json!({ "rawSql": text, "snapInterval": true })).starts_with("SELECT 3600, '1h'"));
}
