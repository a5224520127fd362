//! Proof starts by itself, is done once, and keeps up with inserts.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

#[test]
fn proof_starts_by_itself_where_a_rollup_would_pay() {
    let db = Database::with(&[RAW, &rollup("hourly", "toStartOfHour"), &rows("2026-03-01", 10, 1).repeat(2)].concat());
    let query = db.query(BY_SITE).acceleration("auto").range("2026-03-01 10:30", "2026-03-10 07:10");
    query.equals_raw().assert_raw("proof_pending");
    eventually(|| query.equals_raw().accelerated());
    query.range("2026-03-01 10:30", "2026-03-01 13:10").equals_raw().assert_raw("costlier");
}

#[test]
fn only_what_has_changed_is_proven_again() {
    if !has_query_log() {
        return;
    }
    let db = Database::with(
        &[RAW, &rollup("hourly", "toStartOfHour"), &rows("2026-03-01", 3, 600), &rows("2026-03-01", 3, 700)].concat(),
    );
    db.sql("OPTIMIZE TABLE hourly FINAL");
    let query = db.query(BY_SITE).set("cache", false).range("2026-03-01", "2026-03-03 23:59:59");
    let proofs_after = |script: &str| {
        db.sql(script);
        let_changes_show();
        assert_eq!(query.equals_raw().segment_tables(), ["hourly"]);
        logged(&db, "proof")
    };
    assert_eq!(proofs_after("SELECT 1"), 1);
    assert_eq!(
        proofs_after("OPTIMIZE TABLE ev FINAL; ALTER TABLE ev COMMENT COLUMN v 'a value'; CREATE TABLE other AS ev"),
        1
    );
    assert_eq!(proofs_after("INSERT INTO ev VALUES ('2026-03-02 05:30:00', 'c', '/', 1)"), 2);
    let last = "SELECT query FROM system.query_log WHERE query_id LIKE 'rollhouse-proof-%' AND has(databases, '$db')
        ORDER BY event_time_microseconds DESC LIMIT 1";
    let hour = format!("(ts >= {}) AND (ts < {})", ms("2026-03-02 05:00") / 1000, ms("2026-03-02 06:00") / 1000);
    assert!(db.sql(last).contains(&hour));
}

#[test]
fn a_merge_that_reorders_a_set_proves_nothing_again_and_another_set_does() {
    if !has_query_log() {
        return;
    }
    let db = Database::with(
        "CREATE TABLE ev (ts DateTime, user UInt64) ENGINE = MergeTree ORDER BY ts;
        CREATE TABLE hourly (t DateTime, users AggregateFunction(uniq, UInt64)) ENGINE = AggregatingMergeTree ORDER BY t;
        CREATE MATERIALIZED VIEW v TO hourly AS SELECT toStartOfHour(ts) AS t, uniqState(user) AS users FROM ev GROUP BY t;
        INSERT INTO ev SELECT toDateTime('2026-03-01') + number, number FROM numbers(86400)",
    );
    let query = db.query("SELECT uniq(user) FROM ev WHERE $__timeFilter(ts)").set("cache", false);
    let query = query.range("2026-03-01", "2026-03-01 11:59:59");
    let bytes = || db.sql("SELECT sum(cityHash64(CAST(users, 'String'))) FROM hourly");
    query.equals_raw().assert_via(&["hourly"]);
    let before = bytes();
    db.sql("OPTIMIZE TABLE hourly FINAL");
    let_changes_show();
    assert_ne!(bytes(), before);
    assert_eq!(query.equals_raw().segment_tables(), ["hourly"]);
    assert_eq!(logged(&db, "proof"), 1);

    db.sql("ALTER TABLE hourly UPDATE users = arrayReduce('uniqState', range(toUInt64(3600))) WHERE 1 SETTINGS mutations_sync = 1");
    let_changes_show();
    assert_eq!(query.equals_raw().segment_tables(), ["hourly", "ev"]);
}

#[test]
fn a_sampled_quantile_is_proven_until_its_values_change() {
    let insert = |part| {
        format!(
            "INSERT INTO ev SELECT toDateTime('2026-03-01') + number % 72000, cityHash64(number, {part}) % 1000000 FROM numbers(200000);"
        )
    };
    let db = Database::with(&format!(
        "CREATE TABLE ev (ts DateTime, v Float64) ENGINE = MergeTree ORDER BY ts;
        CREATE MATERIALIZED VIEW hourly ENGINE = AggregatingMergeTree ORDER BY t AS
            SELECT toStartOfHour(ts) AS t, quantileState(v) AS spread FROM ev GROUP BY t; {} {}",
        insert(1),
        insert(2)
    ));
    let query = db.query("SELECT quantile(0.5)(v) FROM ev WHERE $__timeFilter(ts)").set("cache", false);
    let query = query.range("2026-03-01", "2026-03-01 19:59:59");
    assert_eq!(query.run().segment_tables(), ["hourly"]);
    db.sql("ALTER TABLE ev UPDATE v = v * 1.2 WHERE toHour(ts) = 5 SETTINGS mutations_sync = 1");
    let_changes_show();
    assert_eq!(periods(&query.run(), "ev"), [period("03-01 05:00", "03-01 06:00")]);
}

#[test]
fn a_write_straight_into_a_rollup_is_in_no_answer_however_soon() {
    let hourly = rollup("hourly", "toStartOfHour");
    let by_day = hourly.replace("AggregatingMergeTree", "AggregatingMergeTree PARTITION BY toDate(t)");
    let anew = format!("DROP VIEW to_hourly; DROP TABLE hourly; {hourly}");
    let one_hour = "t = '2026-03-02 05:00:00'";
    for (rollup, write, is_still_used) in [
        (&hourly, "TRUNCATE TABLE hourly", false),
        (&hourly, &anew, false),
        (&hourly, &format!("INSERT INTO hourly SELECT * FROM hourly WHERE {one_hour}"), true),
        (&by_day, &format!("INSERT INTO hourly SELECT * FROM hourly WHERE {one_hour}"), true),
        (&by_day, "ALTER TABLE hourly DROP PARTITION '2026-03-02'", true),
        (&by_day, &format!("DELETE FROM hourly WHERE {one_hour}"), true),
    ] {
        let db = Database::with(&[RAW, rollup, &rows("2026-03-01", 3, 600)].concat());
        let query = db.query(COUNT).set("cache", false).range("2026-03-01", "2026-03-03 23:59:59");
        query.equals_raw().assert_via(&["hourly"]);
        db.sql(write);
        db.sql("INSERT INTO ev VALUES ('2026-03-09 05:30:00', 'c', '/', 1)");
        let answer = query.run();
        assert_eq!((answer.value(), answer.accelerated()), (json!(432), is_still_used), "{write}");
    }
}

#[test]
fn a_late_row_a_moment_ago_does_not_make_a_query_run_twice() {
    if !has_query_log() {
        return;
    }
    let db = events(&rows("2026-03-01", 3, 600));
    let query = db.query(COUNT).set("cache", false).range("2026-03-01", "2026-03-03 23:59:59");
    query.run().assert_via(&["daily"]);
    db.sql("INSERT INTO ev VALUES ('2026-03-02 05:30:00', 'c', '/', 1)");
    assert_eq!((query.run().value(), logged(&db, "query")), (json!(433), 2));
}

#[test]
fn an_alert_that_is_cheap_on_raw_waits_for_no_poll() {
    if !has_query_log() {
        return;
    }
    let db = events(&rows("2026-03-01", 1, 600));
    let query = db.query(COUNT).acceleration("auto").range("2026-03-01", "2026-03-02");
    let began = std::time::Instant::now();
    for more in 0..30 {
        assert_eq!(query.alert().unwrap().assert_raw("costlier").value(), 144 + more);
        db.sql("INSERT INTO ev VALUES ('2026-03-01 05:30:00', 'c', '/', 1)");
    }
    // Each second has its own poll, which is up to two statements.
    assert!(logged(&db, "watch") < 20 + 2 * began.elapsed().as_secs());
}

#[test]
fn settled_periods_stay_accelerated_under_inserts_with_late_rows() {
    let db = events(&rows("2026-03-01", 10, 600));
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..200).take_while(|_| !stop.load(Ordering::Relaxed)) {
                let late = format!("toDateTime('2026-03-05') + {}", round * 4001 % 86_400);
                db.sql(&format!("INSERT INTO ev VALUES (now(), 'a', '/', 1), ({late}, 'late', '/', 1)"));
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        });
        let settled = db.query(&BY_SITE.replace("GROUP BY", "AND site != 'late' GROUP BY")).set("cache", false);
        for _ in 0..8 {
            let answer = settled.clone().range("2026-03-01", "2026-03-10 23:59:59").equals_raw();
            let from_raw = periods(answer.assert_uses("daily"), "ev");
            assert!(
                from_raw.iter().all(|(from, to)| from.starts_with("03-05") && to.as_str() <= "03-06 00:00"),
                "{from_raw:?}"
            );
            std::thread::sleep(std::time::Duration::from_millis(400));
        }
        stop.store(true, Ordering::Relaxed);
    });
    let_changes_show();
    assert_eq!(db.query(BY_SITE).range("2026-03-01", "2026-03-10 23:59:59").equals_raw().segment_tables(), ["daily"]);
}
