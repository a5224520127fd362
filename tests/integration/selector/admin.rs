//! What the data source's settings and the user's profile decide.

use super::*;

fn two_days(source: &DataSource) -> Query<'_> {
    source.query(BY_SITE).range("2026-03-01 10:30", "2026-03-03 07:10")
}

#[test]
fn acceleration_can_be_switched_off_or_a_rollup_excluded() {
    let db = events(&rows("2026-03-01", 3, 600));
    two_days(&db.source(json!({ "accelerationMode": "off" }))).equals_raw().assert_raw("disabled");
    let without = db.source(json!({ "excludedRollups": [format!("{}.daily", db.name), " `minutely` "] }));
    two_days(&without).equals_raw().assert_via(&["hourly"]).assert_refused("daily", "excluded");
}

#[test]
fn without_a_budget_only_declared_coverage_is_used() {
    let db = events(&rows("2026-03-01", 3, 600));
    two_days(&db.source(json!({ "proofBudgetPercent": 0 }))).equals_raw().assert_raw("proof_pending");
    let declared = db.source(
        json!({ "proofBudgetPercent": "0", "declaredCoverage": [{ "table": "hourly", "from": "2026-03-02" }] }),
    );
    let answer = two_days(&declared).equals_raw();
    assert_eq!(periods(&answer, "hourly"), [period("03-02 00:00", "03-03 07:00")]);
    assert!(note(&answer, "unproven").is_some());
}

#[test]
fn in_shadow_raw_answers_and_the_rollups_are_judged() {
    let db = events(&rows("2026-03-01", 3, 600));
    let answer = two_days(&db.source(json!({ "accelerationMode": "shadow" }))).equals_raw();
    assert!(
        note(answer.assert_raw("shadow"), "shadow_agrees").is_some() && answer.executed_sql().contains("FROM ev WHERE")
    );

    db.sql("DELETE FROM ev WHERE v = 7");
    let mistaken = db.source(json!({ "accelerationMode": "shadow", "declaredCoverage": [{ "table": "daily" }] }));
    assert!(note(two_days(&mistaken).equals_raw().assert_raw("shadow"), "shadow_differs").is_some());
}

#[test]
fn a_mistyped_setting_is_named() {
    let db = Database::with(RAW);
    for (settings, named) in [
        (json!({ "accelerationMode": "fast" }), "accelerationMode"),
        (json!({ "proofBudgetPercent": -1 }), "proofBudgetPercent"),
        (json!({ "declaredCoverage": [{ "table": "daily", "from": "01/02/2026" }] }), "01/02/2026"),
    ] {
        assert!(two_days(&db.source(settings)).error().contains(named));
    }
}

#[test]
fn a_read_only_user_gets_rollups_and_the_cache() {
    let db = events(&rows("2026-03-01", 3, 600));
    let reader = db.source_as(User::READER);
    eventually(|| is_cached(two_days(&reader).equals_raw().assert_uses("daily")));
}

#[test]
fn reads_that_may_be_cut_short_are_neither_proof_nor_cached() {
    let db = events(&rows("2026-03-01", 3, 60));
    let limited = db.source_as(User::LIMITED);
    for _ in 0..3 {
        assert!(!is_cached(two_days(&limited).run().assert_raw("unsupported_setting")));
    }
}

#[test]
fn a_connection_setting_that_filters_raw_is_respected() {
    let db = events(&rows("2026-03-01", 3, 600));
    let filter = format!("{{'{}.ev': 'v > 50'}}", db.name);
    let filtered = db.source(json!({ "customSettings": [{ "setting": "additional_table_filters", "value": filter }] }));
    two_days(&filtered).equals_raw().assert_raw("unsupported_setting");
}
