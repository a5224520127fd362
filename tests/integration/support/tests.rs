//! The oracle must be able to fail: it is given answers that are wrong by a little.

use super::*;

const ROWS: &str = "FROM numbers(100000)";

fn accepts(query: &Query<'_>, db: &Database, other_sql: &str) -> bool {
    query.compare_with_raw(&db.query(other_sql).run()).is_ok()
}

#[test]
fn exact_columns_differ_by_rounding_only() {
    let db = Database::new();
    let query = db.query("SELECT 9007199254740992 AS n, 0.3 AS x");
    assert!(accepts(&query, &db, "SELECT 9007199254740992 AS n, 0.1 + 0.2 AS x"));
    for wrong in [
        "SELECT 9007199254740993 AS n, 0.3 AS x",
        "SELECT 9007199254740992 AS n, 0.300001 AS x",
        "SELECT 9007199254740992 AS m, 0.3 AS x",
        "SELECT toInt64(9007199254740992) AS n, 0.3 AS x",
        "SELECT 9007199254740992 AS n, 0.3 AS x FROM numbers(2)",
    ] {
        assert!(!accepts(&query, &db, wrong), "{wrong}");
    }
}

#[test]
fn order_counts_where_the_query_asks_for_one() {
    let db = Database::new();
    let descending = "SELECT number FROM numbers(3) ORDER BY number DESC";
    assert!(accepts(&db.query("SELECT number FROM numbers(3)"), &db, descending));
    assert!(!accepts(&db.query("SELECT number FROM numbers(3) ORDER BY number"), &db, descending));
}

#[test]
fn approximate_columns_stay_within_their_bounds() {
    let db = Database::new();
    let sql = format!("SELECT quantile(0.75)(number) AS p, uniqHLL12(number) AS u, count() AS n {ROWS}");
    let query = db.query(&sql).approximate(&["p", "u"]);
    let answer = |p, u, n| format!("SELECT toFloat64({p}) AS p, toUInt64({u}) AS u, toUInt64({n}) AS n");
    assert!(accepts(&query, &db, &answer(75_900, 104_000, 100_000)));
    assert!(accepts(&query, &db, &answer(74_100, 96_000, 100_000)));
    assert!(!accepts(&query, &db, &answer(76_100, 100_000, 100_000)));
    assert!(!accepts(&query, &db, &answer(73_900, 100_000, 100_000)));
    assert!(!accepts(&query, &db, &answer(75_000, 106_000, 100_000)));
    assert!(!accepts(&query, &db, &answer(75_000, 100_000, 100_001)));
}
