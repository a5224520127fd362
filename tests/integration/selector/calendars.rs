//! Buckets nest by the calendar.

use super::*;

#[track_caller]
fn by(db: &Database, bucket: &str, from: &str, to: &str) -> Answer {
    let sql = format!("SELECT {bucket} AS t, count() AS n FROM ev WHERE $__timeFilter(ts) GROUP BY t ORDER BY t");
    db.query(&sql).range(from, to).equals_raw()
}

#[test]
fn days_in_kolkata_need_buckets_finer_than_an_hour() {
    let db = events("INSERT INTO ev (ts) VALUES ('2026-03-01 18:15:00'), ('2026-03-01 18:45:00')");
    let answer = by(&db, "toStartOfDay(ts, 'Asia/Kolkata')", "2026-02-27", "2026-03-04");
    assert_eq!(answer.assert_via(&["minutely"]).column("n"), json!([1, 1]));
    answer.assert_refused("hourly", "granularity").assert_refused("daily", "granularity");
}

#[test]
fn the_day_on_which_berlins_clocks_go_back_has_25_hours() {
    let db = events(&rows("2025-10-24", 5, 3600));
    let range = ("2025-10-24 22:00", "2025-10-27 22:59:59");
    let days = by(&db, "toStartOfDay(ts, 'Europe/Berlin')", range.0, range.1);
    assert_eq!(days.assert_via(&["hourly"]).column("n"), json!([24, 25, 24]));
    let steps = by(&db, "toStartOfInterval(ts, INTERVAL 86400 SECOND, 'Europe/Berlin')", range.0, range.1);
    assert_eq!(steps.assert_uses("daily").column("n"), json!([2, 24, 24, 23]));
}

#[test]
fn steps_that_look_alike_each_equal_their_own_raw_result() {
    let db = events(&rows("2026-03-01", 8, 1700));
    let step =
        |step| by(&db, &format!("toStartOfInterval(ts, INTERVAL {step})"), "2026-03-01 03:20:20", "2026-03-08 17:45");
    let [hours, minutes, two_days] = ["5 HOUR", "300 MINUTE", "48 HOUR"].map(step);
    assert_ne!(hours.assert_uses("hourly").rows(), minutes.assert_uses("hourly").rows());
    two_days.assert_accelerated();
}

#[test]
fn fifteen_minutes_are_no_multiple_of_ten() {
    let db = Database::with(&[RAW, &rollup("tens", "toStartOfTenMinutes"), &rows("2026-03-01", 1, 170)].concat());
    let answer = by(&db, "toStartOfInterval(ts, INTERVAL 15 MINUTE)", "2026-03-01", "2026-03-02");
    assert_eq!(answer.assert_raw("granularity").indicator()["minIntervalSeconds"], 600);
    by(&db, "toStartOfInterval(ts, INTERVAL 30 MINUTE)", "2026-03-01", "2026-03-02").assert_via(&["tens"]);
}

#[test]
fn totals_weeks_months_and_hours_of_the_day_over_an_unaligned_month() {
    let db = events(&rows("2026-02-10", 40, 1700));
    for (bucket, rollup) in [
        ("'all'", "daily"),
        ("toStartOfWeek(ts)", "daily"),
        ("toMonday(ts)", "daily"),
        ("toStartOfMonth(ts)", "daily"),
        ("toYYYYMM(ts)", "daily"),
        ("toHour(ts)", "hourly"),
    ] {
        by(&db, bucket, "2026-02-14 07:13:21", "2026-03-16 07:13:21").assert_uses(rollup);
    }
}

#[test]
fn integer_timestamps_in_seconds_and_milliseconds() {
    for (data_type, per_second, bucket) in [
        ("UInt32", 1, "intDiv(ts, 3600) * 3600"),
        ("Int64", 1000, "ts - ts % 3600000"),
        ("UInt64", 1000, "toStartOfHour(toDateTime(intDiv(ts, 1000)))"),
        ("Int64", 1000, "toStartOfHour(fromUnixTimestamp64Milli(ts))"),
    ] {
        let db = Database::with(&format!(
            "CREATE TABLE ev (ts {data_type}) ENGINE = MergeTree ORDER BY ts;
             CREATE MATERIALIZED VIEW hourly ENGINE = SummingMergeTree ORDER BY t AS SELECT {bucket} AS t, count() AS n FROM ev GROUP BY t;
             INSERT INTO ev SELECT (1772323200 + number * 97) * {per_second} FROM numbers(2000)"
        ));
        let (from, to, step) = (1772330001_i64 * per_second, 1772450003_i64 * per_second, 7200 * per_second);
        let sql = format!(
            "SELECT intDiv(ts, {step}) * {step} AS t, count() FROM ev WHERE ts > {from} AND ts <= {to} GROUP BY t ORDER BY t"
        );
        db.query(&sql).equals_raw().assert_via(&["hourly"]);
    }
}
