//! What random queries and reviews have found, each with the right value.

use crate::support::*;

/// Site `a` has the values 1 and 3, and site `b` only NULL. All rows lie in whole hours of [`RANGE`].
fn database(measures: &str, filter: &str, dimensions: &str) -> Database {
    Database::with(&format!(
        "CREATE TABLE ev (ts DateTime('UTC'), site String, price Decimal(9, 2), v Nullable(Float64), n UInt8)
         ENGINE = MergeTree ORDER BY ts;
         CREATE MATERIALIZED VIEW hourly ENGINE = AggregatingMergeTree ORDER BY (hour, {dimensions})
         AS SELECT toStartOfHour(ts) AS hour, {dimensions}, {measures} FROM ev {filter} GROUP BY ALL;
         INSERT INTO ev VALUES ('2024-03-01 10:10:00', 'a', 9999999, 1, 1), ('2024-03-01 10:20:00', 'a', 9999999, 3, 3),
         ('2024-03-01 10:30:00', 'a', 9999999, NULL, 5), ('2024-03-03 11:00:00', 'b', 1, NULL, 8)"
    ))
}

const RANGE: &str = "ts >= '2024-03-01 00:00:00' AND ts < '2024-03-05 00:00:00'";

/// The rows of an accelerated query, in which `@` stands for the table and the range.
#[track_caller]
fn rows(db: &Database, sql: &str) -> Value {
    db.query(&sql.replace('@', &format!("FROM ev WHERE {RANGE}"))).equals_raw().assert_via(&["hourly"]).rows()
}

#[test]
fn one_level_of_a_state_of_several_is_null_where_all_values_are() {
    let sql = "SELECT quantile(0.25)(v) @ GROUP BY site ORDER BY site";
    for other in ["countState(v)", "maxState(v)", "avgState(v)"] {
        let db = database(&format!("quantilesState(0.5, 0.9)(v) AS q, {other} AS other"), "", "site");
        db.sql("INSERT INTO ev VALUES ('2024-03-02 10:00:00', 'c', 1, nan, 1)");
        assert_eq!(rows(&db, sql), json!([[1.5], [null], ["NaN"]]));
    }
    let alone = database("quantilesState(0.5, 0.9)(v) AS q", "", "site");
    alone.query(&sql.replace('@', "FROM ev")).equals_raw().assert_raw("missing_state");
}

#[test]
fn a_filter_of_the_wrong_type_that_raw_never_evaluates_gets_raws_answer() {
    let db = database("countState() AS c", "", "site");
    let query = db.query("SELECT toDate(ts) AS ts, count() FROM ev WHERE ts > '2024-03-01 08:00:00' AND site > 'a' AND site = 'a' GROUP BY ts");
    // Only newer servers see that the filter cannot hold.
    let outcome = |mode| query.clone().acceleration(mode).try_run().ok().map(|answer| answer.rows());
    assert_eq!(outcome("always"), outcome("off"));
}

#[test]
fn levels_are_derived_from_a_state_whose_condition_can_be_null() {
    for stored in ["quantileIfState(0.5)", "quantilesIfState(0.5, 0.9)"] {
        let db = database(&format!("{stored}(n, v > 0) AS q"), "", "site");
        assert_eq!(
            rows(&db, "SELECT quantileIf(0.25)(n, v > 0), quantilesIf(0, 1)(n, v > 0) @"),
            json!([[1.5, [1.0, 3.0]]])
        );
    }
}

#[test]
fn or_null_is_added_to_a_state() {
    let db = database("avgState(n) AS mean, uniqExactState(n) AS kinds", "", "site");
    let sql = "SELECT avgOrNull(n), avgOrNullIf(n, site = 'c'), uniqExactOrNullIf(n, site = 'a') @";
    assert_eq!(rows(&db, sql), json!([[4.25, null, 3]]));
}

#[test]
fn a_narrow_decimal_dimension_is_summed_in_full() {
    let db = database("countState() AS c", "", "price");
    assert_eq!(rows(&db, "SELECT sum(price) @"), json!([[29_999_998]]));
}

#[test]
fn an_alias_inside_an_expression_keeps_its_meaning() {
    let db = database("countState() AS c", "", "site");
    assert_eq!(rows(&db, "SELECT (count() AS x) * (8 AS bits), x + bits @"), json!([[32, 12]]));
    db.query("SELECT count() * (8 AS bits), bits FROM ev").equals_raw().assert_raw("unsupported_sql");
}

#[test]
fn a_column_that_a_filter_fixes_is_emptied_in_subtotals() {
    let db = database("countState() AS c", "WHERE site = 'a'", "n");
    let sql = "SELECT site, count() @ AND site = 'a' GROUP BY site WITH ROLLUP ORDER BY site";
    assert_eq!(rows(&db, sql), json!([["", 3], ["a", 3]]));
    assert_eq!(rows(&db, "SELECT site, count() @ AND site = 'a' AND n = 99 GROUP BY site"), json!([]));
}

#[test]
fn a_tuple_is_not_a_list_of_values() {
    let db = database("countState() AS c", "WHERE (n, n + 2) IN (1, 3)", "n");
    db.query("SELECT count() FROM ev WHERE (n, n + 2) IN (3, 1)").equals_raw().assert_raw("filter_not_implied");
}

#[test]
fn gaps_are_filled_along_a_key_without_a_name() {
    let db = database("countState() AS c", "", "site");
    let filled =
        rows(&db, "SELECT toDayOfMonth(ts), count() @ GROUP BY toDayOfMonth(ts) ORDER BY toDayOfMonth(ts) WITH FILL");
    assert_eq!(filled, json!([[1, 3], [2, 0], [3, 1]]));
}

#[test]
fn a_number_may_stand_for_a_condition() {
    let db = database("sumIfState(v, price > 0) AS total", "", "price, n");
    assert_eq!(rows(&db, "SELECT sumIf(v, n - 3 AND price > 0) @"), json!([[1]]));
}

#[test]
fn a_shifted_or_cast_time_is_bucketed() {
    let db = database("countState() AS c", "", "site");
    let sql =
        "SELECT toString(toDate(ts + INTERVAL 13 HOUR)), toString(CAST(ts AS Date)), count() @ GROUP BY ALL ORDER BY 1";
    assert_eq!(rows(&db, sql), json!([["2024-03-01", "2024-03-01", 3], ["2024-03-04", "2024-03-03", 1]]));
    let halves = db.query("SELECT toStartOfHour(ts + INTERVAL 30 MINUTE) AS t, count() FROM ev GROUP BY t");
    halves.equals_raw().assert_raw("granularity");
}

#[test]
fn a_timing_of_negative_values_is_not_null() {
    let db = database("quantilesTimingState(0.5, 0.9)(v) AS q", "", "site");
    db.sql("INSERT INTO ev VALUES ('2024-03-02 10:00:00', 'c', 1, -5, 1)");
    let query = db.query(&format!(
        "SELECT quantileTiming(0.5)(v) FROM ev WHERE {RANGE} AND site != 'a' GROUP BY site ORDER BY site"
    ));
    assert_eq!(query.equals_raw().assert_raw("missing_state").rows(), json!([[null], ["NaN"]]));
}

#[test]
fn a_timing_without_a_count_is_proven_in_any_order_but_not_doubled() {
    let db = database("quantileTimingState(0.5)(n) AS q", "", "site");
    db.sql("INSERT INTO ev VALUES ('2024-03-01 10:05:00', 'a', 1, 1, 9); OPTIMIZE TABLE ev FINAL");
    let query = db.query(&format!("SELECT quantileTiming(0.5)(n) FROM ev WHERE {RANGE}")).set("cache", false);
    assert_eq!(query.equals_raw().segment_tables(), ["hourly"]);
    db.sql("INSERT INTO hourly SELECT * FROM hourly WHERE site = 'a'");
    let_changes_show();
    assert_eq!(query.equals_raw().segment_tables(), ["hourly", "ev", "hourly"]);
}

#[test]
fn keys_that_may_be_constant_are_left_to_raw_where_that_changes_the_rows() {
    let db = database("countState() AS c", "", "site, n");
    for keys in [
        "site IS NULL AS a, n IS NULL AS b",
        "n > 1 AND 0 AS a, if(1, 0, n) AS b",
        "n = NULL AS a, site != nullIf('a', 'a') AS b",
        "toString(n IS NULL) AS a, (n = NULL) = n AS b",
    ] {
        let query = db.query(&format!("SELECT {keys}, count() FROM ev GROUP BY a, b WITH ROLLUP"));
        query.equals_raw().assert_raw("unsupported_sql");
        let of_no_rows = db.query(&format!("SELECT {keys}, count() FROM ev WHERE n = 99 GROUP BY ALL"));
        of_no_rows.equals_raw().assert_raw("unsupported_sql");
    }
    for key in ["upper(site)", "n IN (1, 2)", "if(n > 1, 'a', NULL)", "n > 1 AND site != ''", "toDate(ts) + 1"] {
        for rest in ["GROUP BY a WITH ROLLUP", "AND n = 99 GROUP BY ALL"] {
            let query = db.query(&format!("SELECT {key} AS a, count() FROM ev WHERE {RANGE} {rest}"));
            assert_eq!(query.set("cache", false).equals_raw().segment_tables(), ["hourly"], "{key} {rest}");
        }
    }
}
