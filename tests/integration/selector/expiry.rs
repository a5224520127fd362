//! TTL on either side.

use super::*;

const LAST_20_DAYS: &str = "ts >= today() - 20 AND ts < today()";

/// Thirty days of rows, of which raw keeps ten.
fn expired() -> Database {
    Database::with(&format!(
        "{RAW} {} INSERT INTO ev SELECT toStartOfDay(now()) - 1 - number * 3600, 'a', '/', 1 FROM numbers(720);
         ALTER TABLE ev MODIFY TTL toDate(ts) + INTERVAL 10 DAY SETTINGS mutations_sync = 2",
        rollup("daily", "toStartOfDay")
    ))
}

#[test]
fn a_rollup_answers_for_what_raw_has_lost_and_says_so() {
    let db = expired();
    let query = db.query(&format!("SELECT count() FROM ev WHERE {LAST_20_DAYS}"));
    assert_eq!(query.clone().acceleration("off").run().value(), 9 * 24);
    for mode in ["auto", "always"] {
        let answer = query.clone().through(&db.source(json!({}))).acceleration(mode).run();
        assert_eq!(answer.assert_via(&["daily"]).value(), 20 * 24);
        assert!(
            note(&answer, "raw_expired").is_some() && note(&answer, "missing_period").is_none(),
            "{}",
            answer.explanation()
        );
    }
}

#[test]
fn a_query_that_must_read_raw_warns_of_the_missing_period() {
    let db = expired();
    let answer = db.query(&format!("SELECT path, count() FROM ev WHERE {LAST_20_DAYS} GROUP BY path")).equals_raw();
    let period = db.sql("SELECT toString(today() - 20) || 'T00:00:00Z to ' || toString(today() - 9) || 'T00:00:00Z'");
    assert!(
        note(answer.assert_raw("missing_dimension"), "missing_period").unwrap().contains(period.trim()),
        "{}",
        answer.explanation()
    );

    let recent = db.query("SELECT path, count() FROM ev WHERE ts >= today() - 5 GROUP BY path").equals_raw();
    assert_eq!(note(&recent, "missing_period"), None);
}

#[test]
fn a_younger_rollup_does_not_stand_in_for_an_older_one() {
    let db = expired();
    db.sql(&format!("{} INSERT INTO weekly {}", rollup("weekly", "toMonday"), rollup_select("toMonday", "1")));
    let answer = db.query("SELECT count() FROM ev WHERE ts >= today() - 30 AND ts < today()").run();
    assert_eq!(answer.assert_uses("daily").value(), 720, "{}", answer.explanation());
}

#[test]
fn a_rollup_with_a_shorter_ttl_serves_only_what_it_keeps() {
    let db = Database::with(&format!(
        "{RAW} {} INSERT INTO ev SELECT toStartOfDay(now()) - 1 - number * 3600, 'a', '/', 1 FROM numbers(720);
         ALTER TABLE daily MODIFY TTL t + INTERVAL 5 DAY SETTINGS mutations_sync = 2",
        rollup("daily", "toStartOfDay")
    ));
    let answer = db.query(&format!("SELECT count() FROM ev WHERE {LAST_20_DAYS}")).equals_raw();
    assert_eq!(answer.value(), 20 * 24);
    assert_eq!(answer.segment_tables(), ["ev", "daily"]);
}
