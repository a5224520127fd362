//! Ranges that do not fall on buckets, and rollups with gaps.

use super::*;

#[test]
fn a_start_inside_a_bucket_leaves_out_its_earlier_rows() {
    let db =
        events("INSERT INTO ev (ts) VALUES ('2026-03-01 10:10:00'), ('2026-03-01 10:40:00'), ('2026-03-01 11:10:00')");
    let answer = db.query(COUNT).range("2026-03-01 10:30", "2026-03-01 12:00").equals_raw();
    assert_eq!(answer.assert_via(&["minutely", "hourly"]).value(), 2);
}

#[test]
fn an_inclusive_end_takes_one_second_of_the_next_bucket() {
    let db = events("INSERT INTO ev (ts) VALUES ('2026-03-01 11:00:00'), ('2026-03-01 11:30:00')");
    let answer = db.query(COUNT).range("2026-03-01 09:00", "2026-03-01 11:00").equals_raw();
    assert_eq!(answer.assert_via(&["hourly"]).value(), 1);
}

#[test]
fn rows_around_every_seam_count_once() {
    let db = events(
        "INSERT INTO ev (ts) SELECT toDateTime(seam) + shift FROM (SELECT arrayJoin([-1, 0, 1]) AS shift, arrayJoin([
            '2026-03-01 22:58:30', '2026-03-01 22:59:00', '2026-03-01 23:00:00', '2026-03-02 00:00:00',
            '2026-03-04 00:00:00', '2026-03-04 02:00:00', '2026-03-04 02:05:00', '2026-03-04 02:05:30']) AS seam)",
    );
    let answer = db.query(COUNT).range("2026-03-01 22:58:30", "2026-03-04 02:05:30").equals_raw();
    assert_eq!(answer.value(), 22);
    assert_eq!(answer.segment_tables(), ["ev", "minutely", "hourly", "daily", "hourly", "minutely", "ev"]);
}

#[test]
fn a_view_created_mid_hour_serves_the_later_hours() {
    let db = Database::with(&format!(
        "{RAW} INSERT INTO ev (ts) SELECT toDateTime('2026-03-01 10:00:00') + number FROM numbers(5); {}
         INSERT INTO ev (ts) VALUES ('2026-03-01 10:30:00'), ('2026-03-01 10:31:00'), ('2026-03-01 11:30:00')",
        rollup("hourly", "toStartOfHour")
    ));
    let by_hour = "SELECT toStartOfHour(ts) AS t, count() AS n FROM ev WHERE $__timeFilter(ts) GROUP BY t ORDER BY t";
    let answer = db.query(by_hour).range("2026-03-01 10:00", "2026-03-01 12:59:59").equals_raw();
    assert_eq!(answer.column("n"), json!([7, 1]));
    assert_eq!(periods(&answer, "hourly"), [period("03-01 11:00", "03-01 13:00")]);
    db.query(COUNT).range("2026-03-01 06:00", "2026-03-01 10:59:59").equals_raw().assert_raw("not_covered");
}

#[test]
fn a_doubled_or_a_skipped_day_is_read_from_raw() {
    let backfill = |filter| format!("INSERT INTO daily {}; ", rollup_select("toStartOfDay", filter));
    let script = [RAW, &rows("2026-03-01", 6, 600), &rollup("daily", "toStartOfDay")].concat();
    let db =
        Database::with(&(script + &backfill("toDate(ts) != '2026-03-02'") + &backfill("toDate(ts) = '2026-03-05'")));
    let answer = db.query(BY_SITE).range("2026-03-01", "2026-03-06 23:59:59").equals_raw();
    assert_eq!(periods(&answer, "ev"), [period("03-02 00:00", "03-03 00:00"), period("03-05 00:00", "03-06 00:00")]);
    assert!(note(answer.assert_via(&["daily"]), "not_covered").is_some());
}

#[test]
fn a_doubled_day_shows_without_a_count() {
    let measures = ["avgState(v)", "quantileState(v)", "quantileTDigestState(v)", "quantileDDState(0.01, 0.5)(v)"];
    let asked = ["avg(v)", "quantile(v)", "quantileTDigest(v)", "quantileDD(0.01, 0.5)(v)"];
    for (measure, asked) in measures.into_iter().zip(asked) {
        let select = format!("SELECT toDate(ts) AS t, {measure} AS m FROM ev");
        let db = Database::with(&format!(
            "{RAW} CREATE MATERIALIZED VIEW daily ENGINE = AggregatingMergeTree ORDER BY t AS {select} GROUP BY t;
             {} INSERT INTO daily {select} WHERE t = '2026-03-02' GROUP BY t",
            rows("2026-03-01", 3, 1000)
        ));
        let query = db.query(&format!("SELECT {asked} AS m FROM ev WHERE $__timeFilter(ts)")).approximate(&["m"]);
        let answer = query.range("2026-03-01", "2026-03-03 23:59:59").equals_raw();
        assert_eq!(periods(answer.assert_via(&["daily"]), "ev"), [period("03-02 00:00", "03-03 00:00")], "{measure}");
    }
}

#[test]
fn a_range_in_the_past_reads_nothing_beyond_its_end() {
    let db = events(&rows("2026-03-01", 6, 600));

    let answer = db.query(COUNT).range("2026-03-01 10:30:30", "2026-03-03 05:10:10").equals_raw();
    let ends =
        answer.assert_accelerated().indicator()["segments"].as_array().unwrap().iter().map(|part| part["to"].as_i64());
    assert_eq!(ends.max().unwrap(), Some(ms("2026-03-03 05:10:11")));
    let partitions = db.sql(&format!("SELECT max(parts) FROM (EXPLAIN ESTIMATE {})", answer.executed_sql()));
    assert_eq!(partitions.trim(), "2", "the first day's part and the last one's");
}

#[test]
fn every_way_to_write_a_range_is_understood() {
    let db = events("INSERT INTO ev (ts, site) SELECT now() - 20 - number * 1000, 'a' FROM numbers(900)");
    for range in [
        "ts >= now() - INTERVAL 3 DAY",
        "ts > now() - 86400 * 2 AND ts < now()",
        "ts >= today() - 3",
        "toDate(ts) BETWEEN today() - 5 AND yesterday()",
        "ts >= toStartOfDay(subtractDays(now(), 4))",
        "ts < toStartOfHour(now())",
        "toUnixTimestamp(ts) >= toUnixTimestamp(now()) - 200000",
        "1",
    ] {
        db.query(&format!("SELECT count() FROM ev WHERE {range}")).equals_raw().assert_uses("daily");
    }
}
