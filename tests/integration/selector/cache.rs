//! The cache of settled periods.

use super::*;

const TOTALS: &str = "SELECT path, count(), avg(v), uniq(site), quantile(0.9)(v) FROM ev WHERE $__timeFilter(ts) GROUP BY path ORDER BY path";
const SERIES: &str = "SELECT toStartOfHour(ts) AS t, path, quantileExact(0.9)(v), uniqExact(v) AS kinds FROM ev
    WHERE $__timeFilter(ts) GROUP BY t, path HAVING kinds > 0 ORDER BY t, path";

/// Ten days that have moved on by so many seconds.
fn sliding<'a>(source: &'a DataSource, sql: &str, seconds: i64) -> Query<'a> {
    source.query(sql).range_ms(ms("2026-03-01 10:20:20") + seconds * 1000, ms("2026-03-11 10:20:20") + seconds * 1000)
}

fn all_settled(answer: &Answer) -> bool {
    let segments = answer.indicator()["segments"].as_array().unwrap();
    segments.iter().all(|part| {
        part["cached"] == true || part["to"].as_i64().unwrap() - part["from"].as_i64().unwrap() <= 3_600_000
    })
}

#[test]
fn a_sliding_range_reads_only_its_edges_with_rollups_or_without() {
    let db = events(&rows("2026-03-01", 12, 500));
    for (sql, accelerated) in [(TOTALS, false), (SERIES, false), (BY_SITE, true)] {
        eventually(|| all_settled(&sliding(&db, sql, 0).equals_raw()));
        let moved = sliding(&db, sql, 30).equals_raw();
        assert!(all_settled(&moved) && moved.accelerated() == accelerated, "{}", moved.explanation());
        assert!(is_cached(&sliding(&db, sql, 7200).equals_raw()), "ranges that overlap share chunks");
        assert!(!is_cached(&sliding(&db, sql, 30).set("cache", false).equals_raw()));
    }
}

#[test]
fn a_late_row_or_a_delete_is_in_the_next_answer() {
    let db = events(&rows("2026-03-01", 12, 500));
    for change in
        ["INSERT INTO ev VALUES ('2026-03-05 12:00:00', 'c', '/late', 1)", "DELETE FROM ev WHERE path = '/late'"]
    {
        let before = [TOTALS, SERIES, BY_SITE].map(|sql| {
            eventually(|| all_settled(&sliding(&db, sql, 0).run()));
            (sql, sliding(&db, sql, 0).run().rows())
        });
        db.sql(change);
        let_changes_show();
        for (sql, before) in before {
            assert_ne!(sliding(&db, sql, 0).equals_raw().rows(), before);
        }
    }
}

#[test]
fn rows_that_no_table_can_hold_are_not_cached() {
    let db = events(&rows("2026-03-01", 12, 500));
    let sql = "SELECT count() FROM ev WHERE $__timeFilter(ts) GROUP BY site, site = NULL ORDER BY site";
    assert!(sliding(&db, sql, 0).equals_raw().accelerated());
    // Chunks are read in turn, so the first query's have had theirs.
    eventually(|| all_settled(&sliding(&db, BY_SITE, 0).run()));
    let moved = sliding(&db, sql, 30).equals_raw();
    assert!(moved.accelerated() && !is_cached(&moved), "{}", moved.explanation());
}

#[test]
fn data_sources_share_no_chunk_and_alerts_use_none() {
    let db = events(&rows("2026-03-01", 12, 500));
    eventually(|| is_cached(&sliding(&db, COUNT, 0).run()));
    assert!(!is_cached(&sliding(&db.source(json!({})), COUNT, 0).run()));
    assert!(!is_cached(&sliding(&db, COUNT, 0).alert().unwrap()));
}

#[test]
fn identical_queries_that_come_together_run_once() {
    if !has_query_log() {
        return;
    }
    let db = Database::with(&[RAW, &rows("2026-03-01", 1, 600)].concat());
    let slow = db.query("SELECT ts, sleep(1) FROM ev ORDER BY ts LIMIT 1");
    db.query("SELECT 1").run();
    let answers = run_together(&[slow.clone(), slow.clone(), slow]);
    assert!(answers.into_iter().all(|answer| answer.unwrap().rows() == json!([[ms("2026-03-01"), 0]])));
    assert_eq!(logged(&db, "query"), 1);
}

#[test]
fn a_refresh_that_keeps_time_is_answered_ahead_and_is_still_fresh() {
    let db = events(&rows("2026-03-01", 12, 500));
    sliding(&db, BY_SITE, -100).run();
    let (start, mut ticks) = (std::time::Instant::now(), 0);
    // On a busy machine an early answer can be too old by the time that it is asked for.
    eventually(|| {
        db.sql("INSERT INTO ev VALUES ('2026-03-05 12:00:00', 'c', '/late', 1)");
        let_changes_show();
        ticks = (ticks + 1).max(start.elapsed().as_secs() / 4 + 1);
        std::thread::sleep(std::time::Duration::from_secs(4 * ticks).saturating_sub(start.elapsed()));
        let reused = note(&sliding(&db, BY_SITE, 4 * ticks as i64).equals_raw(), "reused").is_some();
        assert!(if reused { ticks > 3 } else { ticks < 20 }, "after {ticks} refreshes");
        reused
    });
}

#[test]
fn a_rollup_that_the_cache_makes_needless_is_not_said_to_await_proof() {
    let db = Database::with(&[RAW, &rows("2026-03-01", 4, 500), &rollup("daily", "toStartOfDay")].concat());
    let query = db.query(BY_SITE).range("2026-03-01", "2026-03-04 23:59:59");
    eventually(|| all_settled(&query.run()));
    db.sql(&format!("INSERT INTO daily {}", rollup_select("toStartOfDay", "toDate(ts) != '2026-03-02'")));
    let_changes_show();
    assert!(query.clone().set("cache", false).equals_raw().accelerated());
    let answer = query.equals_raw();
    assert!(is_cached(&answer) && answer.indicator()["reason"]["code"] == "costlier", "{}", answer.explanation());
}
