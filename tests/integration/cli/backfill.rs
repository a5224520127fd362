use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

const HOURS: &str = "toStartOfHour(ts)";

/// The periods in which a rollup's count or sum stands in this relation to raw's.
fn periods_where(db: &Database, rollup: &str, bucket: &str, relation: &str) -> String {
    db.sql(&format!(
        "SELECT period FROM (
            SELECT {bucket} AS period, toUInt64(0) AS held, count() AS rows, toUInt64(0) AS own, sum(v) AS theirs
            FROM ev GROUP BY period
            UNION ALL SELECT ts, toUInt64(n), 0, toUInt64(total), 0 FROM {rollup} WHERE ts >= (SELECT min({bucket}) FROM ev)
        ) GROUP BY period HAVING sum(held) {relation} sum(rows) OR sum(own) {relation} sum(theirs) ORDER BY period"
    ))
}

#[track_caller]
fn assert_both_equal_raw(db: &Database) {
    assert_eq!(periods_where(db, "hourly", HOURS, "!="), "");
    assert_eq!(periods_where(db, "daily", "toDate(ts)", "!="), "");
}

fn tables_like(db: &Database, pattern: &str) -> String {
    db.sql(&format!("SELECT name FROM system.tables WHERE database = '$db' AND name LIKE '{pattern}'"))
}

#[test]
fn fills_a_rollup_and_its_cascade_once() {
    let db = Database::with(&format!("{RAW}{HOURLY}{DAILY} INSERT INTO ev VALUES ('2026-03-04 10:10:00', '1', 7)"));
    rollhouse(&db, &["backfill", "hourly", "--dry-run"]).exits(0).says("Would fill").says("2,881 rows");
    assert_eq!(db.sql("SELECT sum(n) FROM hourly"), "1");

    rollhouse(&db, &["backfill", "hourly_view", "--from", "2026-03-04 10:30", "--to", "2026-03-06"]).exits(0);
    assert_eq!(db.sql("SELECT min(ts), max(ts) FROM hourly"), "2026-03-04 10:00:00\t2026-03-05 23:00:00");
    // The cascade's first day is whole, though its parent has only a part of it.
    assert_eq!(db.sql("SELECT sum(n) FROM daily GROUP BY ts ORDER BY ts"), "289\n288");

    rollhouse(&db, &["backfill", "hourly", "--step-rows", "1000"]).exits(0).says("Filled");
    assert_both_equal_raw(&db);
    let again = rollhouse(&db, &["backfill", "hourly", "--json"]).exits(0).json();
    assert_eq!([&again["tables"][0]["filled"], &again["tables"][1]["filled"]], [&json!([]); 2]);
    assert_both_equal_raw(&db);
    assert_eq!(tables_like(&db, "%rollhouse%"), "");
}

#[test]
fn kills_and_late_rows_lose_and_double_nothing() {
    // Only the rollups have February's first half, in a partition that raw holds the rest of.
    let db = Database::with(&format!(
        "{RAW}{HOURLY}{DAILY}
        INSERT INTO ev SELECT toDateTime('2026-02-01', 'UTC') + number * 1800, 'old', 1 FROM numbers(14 * 48);
        ALTER TABLE ev DROP PARTITION 202602;
        DETACH TABLE hourly_view;
        INSERT INTO ev SELECT toDateTime('2026-02-15', 'UTC') + number * 900, toString(number % 3), 2 FROM numbers(14 * 96);
        ATTACH TABLE hourly_view"
    ));
    let history = |table| {
        db.sql(&format!("SELECT ts, sum(n), sum(total) FROM {table} WHERE ts < '2026-02-15' GROUP BY ts ORDER BY ts"))
    };
    let before = ["hourly", "daily"].map(history);
    let (stop, mut random) = (AtomicBool::new(false), StdRng::seed_from_u64(8));
    let arguments = ["backfill", "hourly", "--step-rows", "1500"];
    let last = std::thread::scope(|scope| {
        scope.spawn(|| {
            for batch in (0..).take_while(|_| !stop.load(Relaxed)) {
                db.sql(&format!(
                    "INSERT INTO ev SELECT toDateTime('2026-02-15', 'UTC') + cityHash64({batch}, number) % (24 * 86400), \
                     toString(number), {batch} FROM numbers(2)"
                ));
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        for _ in 0..8 {
            let mut run = command(&db, &arguments).stdout(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(random.random_range(100..1200)));
            run.kill().unwrap();
            run.wait().unwrap();
        }
        let last = rollhouse(&db, &arguments);
        stop.store(true, Relaxed);
        last
    });
    last.exits(0);
    assert_both_equal_raw(&db);
    assert_eq!(["hourly", "daily"].map(history), before);
    assert_eq!(db.sql("SELECT sum(n) FROM daily WHERE ts < '2026-02-15'"), "672");
    assert_eq!(tables_like(&db, "%rollhouse%"), "");
}

#[test]
fn two_runs_at_once_double_nothing() {
    let db = Database::with(&format!("{RAW}{HOURLY}{DAILY}"));
    let run = || rollhouse(&db, &["backfill", "hourly", "--step-rows", "600"]);
    let runs = std::thread::scope(|scope| [scope.spawn(run), scope.spawn(run)].map(|run| run.join().unwrap()));
    runs.into_iter().filter(|run| run.code != 0).for_each(|run| drop(run.says("has taken over")));
    assert_eq!(periods_where(&db, "hourly", HOURS, ">"), "");
    rollhouse(&db, &["backfill", "hourly"]).exits(0);
    assert_both_equal_raw(&db);
}

#[test]
fn a_surplus_is_reported_and_only_a_repair_rewrites_it() {
    let db = Database::with(&format!("{RAW}{HOURLY}{DAILY}"));
    rollhouse(&db, &["backfill", "hourly"]).exits(0);
    db.sql(
        "INSERT INTO hourly SELECT * FROM hourly WHERE toDate(ts) = '2026-03-03';
        ALTER TABLE ev UPDATE v = v + 1 WHERE ts = '2026-03-07 08:00:00' SETTINGS mutations_sync = 1",
    );
    let left = rollhouse(&db, &["backfill", "hourly", "--json"]).exits(UNFINISHED).json();
    assert_eq!(
        left["tables"][0]["differing"],
        json!([{ "from": "2026-03-03T00:00:00Z", "to": "2026-03-04T00:00:00Z" }])
    );
    assert_eq!(db.sql("SELECT sum(n) FROM hourly"), "3168");

    let repaired = rollhouse(&db, &["backfill", "hourly", "--repair", "--json"]).exits(0).json();
    assert_both_equal_raw(&db);
    let backup = repaired["tables"][0]["backup"].as_str().unwrap();
    assert_eq!(db.sql(&format!("SELECT sum(n) FROM {backup}")), (2 * 288 + 12).to_string());
}

#[test]
fn a_repair_spares_what_raw_has_lost_to_its_ttl_or_before_its_first_row() {
    let table = RAW.split_once(';').unwrap().0;
    let db = Database::with(&format!(
        "{table};\n{HOURLY}{DAILY}
        INSERT INTO ev SELECT toStartOfDay(now('UTC')) - 20 * 86400 + number * 600, 'a', 1 FROM numbers(19 * 144);
        ALTER TABLE ev DELETE WHERE ts < toStartOfDay(now('UTC')) - 18 * 86400 + 1800 SETTINGS mutations_sync = 1"
    ));
    let held = || db.sql("SELECT (SELECT sum(n) FROM hourly), (SELECT sum(n) FROM daily)");
    rollhouse(&db, &["backfill", "hourly", "--repair"]).exits(0).says("nothing to fill");
    assert_eq!(held(), "2736\t2736");

    // A TTL takes rows part by part, so raw keeps some of what is past it.
    db.sql(
        "ALTER TABLE ev DELETE WHERE toMinute(ts) = 40 AND ts < now() - INTERVAL 11 DAY SETTINGS mutations_sync = 1;
        SYSTEM STOP TTL MERGES ev;
        ALTER TABLE ev MODIFY TTL ts + INTERVAL 10 DAY SETTINGS materialize_ttl_after_modify = 0",
    );
    rollhouse(&db, &["backfill", "hourly", "--repair"]).exits(0);
    assert_eq!(held(), "2736\t2736");
    rollhouse(&db, &["verify"]).exits(0);
}

#[test]
fn fills_views_as_people_write_them() {
    let db = Database::with(&format!(
        "{RAW}
        ALTER TABLE ev ADD COLUMN big UInt8 MATERIALIZED v > 50;
        CREATE MATERIALIZED VIEW bounded ENGINE = SummingMergeTree ORDER BY (big, hour) AS
        SELECT sum(e.v) AS total, toStartOfHour(e.ts) AS hour, big FROM ev AS e
        WHERE e.ts >= '2026-03-09 00:00:00' AND site != '2' GROUP BY hour, big;
        CREATE TABLE shared (day Date, kind String, n UInt64) ENGINE = SummingMergeTree ORDER BY (kind, day);
        CREATE MATERIALIZED VIEW lows TO shared AS SELECT toDate(ts) AS day, 'low' AS kind, count() AS n FROM ev WHERE v < 10 GROUP BY day;
        CREATE MATERIALIZED VIEW highs TO shared AS SELECT toDate(ts) AS day, 'high' AS kind, count() AS n FROM ev WHERE v > 80 GROUP BY day;
        INSERT INTO ev VALUES ('2026-03-09 10:10:00', '1', 7)"
    ));
    // Without a count, a lower sum in the hour of the one insert does not show that rows are missing.
    rollhouse(&db, &["backfill", "bounded"])
        .exits(UNFINISHED)
        .says("--repair:\n    2026-03-09T10:00:00Z to 2026-03-09T11:00:00Z");
    rollhouse(&db, &["backfill", "bounded", "--repair"]).exits(0);
    assert_eq!(db.sql("SELECT sum(total) FROM bounded"), db.sql("SELECT sum(v) FROM ev WHERE site != '2'"));
    rollhouse(&db, &["backfill", "shared"]).exits(0);
    assert_eq!(
        db.sql("SELECT sumIf(n, kind = 'low'), sumIf(n, kind = 'high') FROM shared"),
        db.sql("SELECT countIf(v < 10), countIf(v > 80) FROM ev")
    );
}

#[test]
fn refusals_name_the_cause_and_write_nothing() {
    let db = Database::with(&format!(
        "{RAW}{HOURLY}{DAILY}
        CREATE TABLE other AS ev;
        CREATE MATERIALIZED VIEW other_view TO daily AS SELECT toDate(ts) AS ts, count() AS n FROM other GROUP BY ts;
        CREATE MATERIALIZED VIEW lossy ENGINE = SummingMergeTree ORDER BY site AS
        SELECT toDate(ts) AS day, site, count() AS n FROM ev GROUP BY day, site"
    ));
    rollhouse(&db, &["backfill", "daily"]).exits(1).says("also feeds it");
    rollhouse(&db, &["backfill", "lossy"]).exits(1).says("merges mix buckets");
    rollhouse(&db, &["backfill", "ev"]).exits(1).says("Name one of its rollups");
    rollhouse(&db, &["backfill", "nothing"]).exits(1).says("No materialized view writes to");
    rollhouse(&db, &["backfill", "hourly", "--from", "yesterday"]).exits(1).says("not a time");
    assert_eq!(db.sql("SELECT (SELECT count() FROM daily) + (SELECT count() FROM hourly)"), "0");
    rollhouse(&db, &["backfill", "hourly"]).exits(0).says("daily cannot be backfilled");
}

#[test]
fn on_a_cluster_it_gives_the_command_for_each_shard() {
    let db = Database::with(&format!(
        "{RAW}{HOURLY}
        CREATE TABLE ev_all AS ev ENGINE = Distributed(two_shards, $db, ev);
        CREATE TABLE hourly_all AS hourly ENGINE = Distributed(two_shards, $db, hourly)"
    ));
    let advice = rollhouse(&db, &["backfill", "hourly_all"]).exits(1);
    assert_eq!(advice.stderr.matches(&format!(":8123 backfill {}.hourly\n", db.name)).count(), 2, "{}", advice.stderr);
    rollhouse(&db, &["backfill", "hourly"]).exits(0).says("one shard of two_shards");
    assert_eq!(periods_where(&db, "hourly", HOURS, "!="), "");
    rollhouse(&db, &["verify"]).exits(0).says("hourly_all equals");
}

#[test]
fn a_date_that_stands_for_none_hides_no_period() {
    let db = Database::with(
        "CREATE TABLE ev (day Date32, v UInt32) ENGINE = MergeTree ORDER BY day;
        INSERT INTO ev VALUES ('1900-01-01', 1), ('2026-03-01', 2), ('2026-03-02', 3);
        CREATE TABLE daily (day Date32, n UInt64) ENGINE = SummingMergeTree ORDER BY day;
        CREATE MATERIALIZED VIEW daily_view TO daily AS SELECT day, count() AS n FROM ev GROUP BY day",
    );
    rollhouse(&db, &["backfill", "daily"]).exits(0);
    assert_eq!(
        db.sql("SELECT day, n FROM daily WHERE day > '2000-01-01' ORDER BY day"),
        "2026-03-01\t1\n2026-03-02\t1"
    );
}
