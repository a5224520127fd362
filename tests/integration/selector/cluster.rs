//! Distributed tables over the cluster `two_shards`.

use super::*;

/// `all_ev` and `all_hourly` are Distributed over `ev` and `hourly`.
fn sharded(view_reads: &str, view_writes: &str) -> Database {
    let hourly = rollup("hourly", "toStartOfHour");
    let (table, _) = hourly.split_once("CREATE MATERIALIZED").unwrap();
    let select = rollup_select("toStartOfHour", "1").replace("FROM ev", &format!("FROM {view_reads}"));
    let db = Database::with(&format!(
        "{RAW} {table}
         CREATE TABLE all_ev AS ev ENGINE = Distributed(two_shards, $db, ev, rand());
         CREATE TABLE all_hourly AS hourly ENGINE = Distributed(two_shards, $db, hourly, rand());
         CREATE MATERIALIZED VIEW to_hourly TO {view_writes} AS {select}"
    ));
    db.sql_with(&rows("2026-03-01", 3, 300).replace("INTO ev", "INTO all_ev"), &[("distributed_foreground_insert", 1)]);
    db
}

#[test]
fn views_on_the_local_tables_or_on_the_distributed_one() {
    let sql = "SELECT site, toDate(ts) AS day, count(), avg(v), min(v), uniq(path), uniqExact(site) FROM all_ev
        WHERE $__timeFilter(ts) GROUP BY site, day ORDER BY site, day";
    for (reads, writes) in [("ev", "hourly"), ("all_ev", "all_hourly")] {
        let db = sharded(reads, writes);
        let query = db.query(sql).range("2026-03-01 10:30", "2026-03-03 07:10");
        query.equals_raw().assert_via(&["all_hourly"]);

        db.sql("DELETE FROM ev WHERE ts = '2026-03-02 05:00:00'");
        let_changes_show();
        let answer = query.equals_raw();
        assert!(periods(answer.assert_via(&["all_hourly"]), "all_ev").contains(&period("03-02 05:00", "03-02 06:00")));
    }
}

#[test]
fn one_shards_rollup_does_not_answer_for_the_cluster() {
    let db = sharded("ev", "hourly");
    db.sql("DROP TABLE all_hourly");
    let query =
        |table| db.query(&COUNT.replace("ev", table)).range("2026-03-01 10:30", "2026-03-03 07:10").equals_raw();
    query("all_ev").assert_raw("unsupported_target");
    query("ev").assert_via(&["hourly"]);
}
