//! Values, names and types of aggregates, and the kinds of rollup that hold them.

use super::*;

const DAY: (&str, &str) = ("2026-03-01 09:30:30", "2026-03-01 12:10:10");

#[track_caller]
fn ask(db: &Database, select: &str) -> Answer {
    db.query(&format!("SELECT {select} FROM ev WHERE $__timeFilter(ts)")).range(DAY.0, DAY.1).equals_raw()
}

fn two_hours() -> Database {
    events(
        "INSERT INTO ev (ts, path, v) VALUES ('2026-03-01 10:10:00', '/find?q=1', 10), ('2026-03-01 11:10:00', 'a\\'b -- c', 0),
            ('2026-03-01 11:20:00', '/', 0), ('2026-03-01 11:30:00', '/', 0), ('2026-03-01 11:40:00', '/', NULL)",
    )
}

#[test]
fn an_average_weighs_values_not_buckets_or_nulls() {
    assert_eq!(ask(&two_hours(), "avg(v)").assert_uses("hourly").value(), 2.5);
}

#[test]
fn empty_ranges_and_edges_leave_no_trace() {
    let db = Database::with(&format!(
        "{} CREATE MATERIALIZED VIEW hourly ENGINE = AggregatingMergeTree ORDER BY t AS SELECT toStartOfHour(ts) AS t,
           minSimpleState(v) AS low, sumState(v) AS total, countState() AS n, quantileState(v) AS middle FROM ev GROUP BY t;
         INSERT INTO ev (ts, v) VALUES ('2026-03-01 10:10:00', 7)",
        RAW.replace("Nullable(Float64)", "Float64")
    ));
    assert_eq!(ask(&db, "min(v)").assert_via(&["hourly"]).value(), 7);
    let all = "SELECT count(), min(v), sum(v), avg(v), median(v), minOrNull(v) FROM ev WHERE $__timeFilter(ts)";
    let answer = db.query(all).range("2026-04-01 09:30", "2026-04-02").equals_raw();
    assert_eq!(answer.assert_via(&["hourly"]).rows(), json!([[0, 0, 0, "NaN", "NaN", null]]));
    let nullable = two_hours();
    nullable.query(all).range("2026-04-01 09:30", "2026-04-02").equals_raw().assert_accelerated();
}

#[test]
fn a_state_of_some_levels_answers_any_other() {
    let answer = ask(&two_hours(), "quantile(0.75)(v)");
    assert_eq!(answer.assert_uses("hourly").value(), 2.5);
    assert_eq!((answer.frame().names(), answer.frame().kinds()), (vec!["quantile(0.75)(v)"], vec!["*float64"]));
}

#[test]
fn exact_functions_are_not_answered_from_sketches() {
    let db = two_hours();
    for exact in ["quantileExact(0.5)(v)", "uniqExact(path)", "count(DISTINCT path)"] {
        ask(&db, exact).assert_raw("missing_state");
    }
}

#[test]
fn an_alias_wins_over_its_column_in_where() {
    let db = events("INSERT INTO ev (ts) VALUES ('2026-03-01 10:40:00'), ('2026-03-01 11:10:00')");
    let sql = "SELECT toStartOfHour(ts) AS ts, count() AS rows FROM ev WHERE ts >= '2026-03-01 10:30:00' GROUP BY ts";
    assert_eq!(db.query(sql).equals_raw().assert_accelerated().column("rows"), json!([1]));
}

#[test]
fn names_are_raws_whatever_the_rollups_columns_are_called() {
    let answer = ask(&two_hours(), "max(v) AS n, count() AS high, min(v) AS t, sum(v) / 2");
    assert_eq!(answer.assert_uses("hourly").rows(), json!([[10, 5, 0, 5]]));
    assert_eq!(answer.frame().names(), ["n", "high", "t", "divide(sum(v), 2)"]);
}

#[test]
fn text_in_strings_stays_as_it_is() {
    let db = two_hours();
    db.sql("INSERT INTO ev (ts, site) SELECT ts, path FROM ev");
    for literal in ["'/find?q=1'", r"'a\'b -- c'"] {
        let ask = |column| {
            db.query(&format!("SELECT count() FROM ev WHERE {column} = {literal} AND $__timeFilter(ts)"))
                .range(DAY.0, DAY.1)
        };
        let (raw, rewritten) = (ask("path").equals_raw(), ask("site").equals_raw());
        for answer in [raw.assert_raw("missing_dimension"), rewritten.assert_uses("hourly")] {
            assert!(answer.value() == 1 && answer.executed_sql().contains(literal));
        }
    }
}

#[test]
fn a_backfill_view_on_a_null_table_may_share_the_target() {
    let select = rollup_select("toStartOfHour", "1").replace("FROM ev", "FROM old");
    let db = Database::with(&format!(
        "{RAW} {} {} CREATE TABLE old AS ev ENGINE = Null; CREATE MATERIALIZED VIEW backfill TO hourly AS {select};
         INSERT INTO old SELECT * FROM ev",
        rows("2026-03-01", 1, 600),
        rollup("hourly", "toStartOfHour")
    ));
    ask(&db, "count(), avg(v)").assert_via(&["hourly"]);
}

#[test]
fn two_views_that_split_the_rows_make_one_rollup() {
    let other =
        format!("CREATE MATERIALIZED VIEW of_b TO hourly AS {}; ", rollup_select("toStartOfHour", "site = 'b'"));
    let db = Database::with(
        &[
            RAW,
            &rollup("hourly", "toStartOfHour").replace("WHERE 1", "WHERE site = 'a'"),
            &other,
            &rows("2026-03-01", 1, 600),
        ]
        .concat(),
    );
    for filter in ["site = 'a'", "site = 'b'", "(site = 'b' OR site = 'a')"] {
        db.query(&format!("{COUNT} AND {filter}")).range(DAY.0, DAY.1).equals_raw().assert_via(&["hourly"]);
    }
}

#[test]
fn a_refreshable_view_serves_what_its_last_refresh_saw() {
    let db = Database::with(
        &[RAW, &rows("2026-03-01", 3, 600), "CREATE TABLE daily (t Date, n UInt64) ENGINE = MergeTree ORDER BY t"]
            .concat(),
    );
    let view = "CREATE MATERIALIZED VIEW refresh REFRESH EVERY 1 YEAR TO daily AS SELECT toDate(ts) AS t, count() AS n FROM ev GROUP BY t";
    db.sql_with(view, &[("allow_experimental_refreshable_materialized_view", 1)]);
    let refreshed = |rows: &str| eventually(|| db.sql("SELECT sum(n) FROM daily").trim() == rows);
    refreshed("432");
    db.sql("INSERT INTO ev (ts) VALUES ('2026-03-02 10:00:00')");
    let query = db.query(COUNT).range("2026-03-01", "2026-03-03 23:59:59");
    assert_eq!(query.equals_raw().segment_tables(), ["daily", "ev", "daily"]);

    db.sql("SYSTEM REFRESH VIEW refresh");
    refreshed("433");
    let_changes_show();
    assert_eq!(query.equals_raw().segment_tables(), ["daily"]);
}
