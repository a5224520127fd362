//! Raw and a rollup drift apart, before the plugin has looked or after.

use super::*;

/// Each spoils the second of March, and no other day.
fn spoilers() -> Vec<String> {
    let day = "toDate(ts) = '2026-03-02'";
    let mut spoilers = vec![
        format!("DELETE FROM ev WHERE {day} AND v < 50"),
        format!("DELETE FROM ev WHERE {day}"),
        format!("ALTER TABLE ev UPDATE v = v + 1 WHERE {day} AND v = 7 SETTINGS mutations_sync = 2"),
        format!("ALTER TABLE ev UPDATE path = '/new' || path WHERE {day} SETTINGS mutations_sync = 2"),
        "ALTER TABLE ev DROP PARTITION '2026-03-02'".to_owned(),
        format!(
            "CREATE TABLE fresh AS ev; INSERT INTO fresh SELECT ts, if(site = 'a', 'b', 'a'), path, v FROM ev WHERE {day};
             ALTER TABLE ev REPLACE PARTITION '2026-03-02' FROM fresh"
        ),
        "DETACH TABLE to_daily; INSERT INTO ev VALUES ('2026-03-02 05:00:00', 'a', '/', 1); ATTACH TABLE to_daily".to_owned(),
        "INSERT INTO daily (t, site, high) VALUES ('2026-03-02 00:00:00', 'a', 999); OPTIMIZE TABLE daily FINAL".to_owned(),
        "ALTER TABLE daily DELETE WHERE t = '2026-03-02' AND site = 'b' SETTINGS mutations_sync = 2".to_owned(),
        format!(
            "ALTER TABLE to_daily MODIFY QUERY {}; INSERT INTO ev VALUES ('2026-03-02 05:00:00', 'a', '/', 1);
             ALTER TABLE to_daily MODIFY QUERY {}",
            rollup_select("toStartOfDay", "0"),
            rollup_select("toStartOfDay", "1")
        ),
    ];
    if is_at_least(25, 8) {
        spoilers.push(format!(
            "ALTER TABLE ev MODIFY SETTING enable_block_number_column = 1, enable_block_offset_column = 1;
             UPDATE ev SET v = v + 1 WHERE {day} AND v = 7"
        ));
    }
    spoilers
}

const ALL_MEASURES: &str =
    "SELECT site, count(), sum(v), max(v), uniq(path) FROM ev WHERE $__timeFilter(ts) GROUP BY site ORDER BY site";

fn three_days(source: &DataSource) -> Query<'_> {
    source.query(ALL_MEASURES).range("2026-03-01", "2026-03-03 23:59:59")
}

#[test]
fn only_the_spoiled_day_goes_to_raw() {
    let spoil = |spoiler: String| {
        let db = Database::with(&[RAW, &rollup("daily", "toStartOfDay"), &rows("2026-03-01", 3, 300)].concat());
        assert_eq!(periods(&three_days(&db).equals_raw(), "ev"), []);
        db.sql(&spoiler);
        (db, spoiler)
    };
    let spoiled: Vec<_> = spoilers().into_iter().map(spoil).collect();
    let_changes_show();
    for (db, spoiler) in &spoiled {
        for source in [db, &db.source(json!({}))] {
            let answer = three_days(source).equals_raw();
            assert_eq!(
                periods(answer.assert_via(&["daily"]), "ev"),
                [period("03-02 00:00", "03-03 00:00")],
                "{spoiler}"
            );
        }
    }
}

#[test]
fn an_update_of_a_dimension_is_noticed() {
    let raw = RAW.replace("ORDER BY (site, ts)", "ORDER BY ts");
    let db = Database::with(
        &[&raw, &rollup("daily", "toStartOfDay"), &rows("2026-03-01", 3, 300)].map(String::as_str).concat(),
    );
    three_days(&db).equals_raw().assert_via(&["daily"]);
    db.sql("ALTER TABLE ev UPDATE site = if(site = 'a', 'b', 'a') WHERE toDate(ts) = '2026-03-02' SETTINGS mutations_sync = 2");
    let_changes_show();
    assert_eq!(periods(&three_days(&db).equals_raw(), "ev"), [period("03-02 00:00", "03-03 00:00")]);
}

#[test]
fn an_update_shows_in_a_quantile_sketch_alone() {
    let db = Database::with(&[RAW, &rollup("daily", "toStartOfDay"), &rows("2026-03-01", 3, 300)].concat());
    db.sql("ALTER TABLE ev UPDATE v = v * 1.2 WHERE toDate(ts) = '2026-03-02' SETTINGS mutations_sync = 2");
    let query = db.query("SELECT median(v) FROM ev WHERE $__timeFilter(ts)").range("2026-03-01", "2026-03-03 23:59:59");
    assert_eq!(periods(&query.equals_raw(), "ev"), [period("03-02 00:00", "03-03 00:00")]);
    // The update has not touched the counts.
    assert_eq!(periods(&db.query(COUNT).range("2026-03-01", "2026-03-03 23:59:59").equals_raw(), "ev"), []);
}

#[test]
fn truncating_and_reloading_with_the_same_counts_is_noticed() {
    let db = Database::with(&[RAW, &rollup("daily", "toStartOfDay"), &rows("2026-03-01", 3, 300)].concat());
    three_days(&db).equals_raw().assert_via(&["daily"]);
    db.sql(&format!(
        "DETACH TABLE to_daily; TRUNCATE TABLE ev; {} ATTACH TABLE to_daily",
        rows("2026-03-01", 3, 300).replace("101", "99")
    ));
    let_changes_show();
    three_days(&db).equals_raw().assert_raw("not_covered");
}

#[test]
fn an_alert_sees_a_change_at_once() {
    let db = events(&rows("2026-03-01", 3, 300));
    let rule = db.query(COUNT).range("2026-03-01", "2026-03-03 23:59:59");
    assert_eq!(rule.alert().unwrap().assert_accelerated().value(), 864);
    db.sql("TRUNCATE TABLE daily; DELETE FROM ev WHERE site = 'a'");
    assert_eq!(rule.alert().unwrap().value(), 432);
}

#[test]
fn rollups_are_found_and_forgotten_as_views_come_and_go() {
    let db = Database::with(RAW);
    three_days(&db).equals_raw().assert_raw("no_rollup");
    db.sql(&(rollup("daily", "toStartOfDay") + &rows("2026-03-01", 3, 300)));
    let_changes_show();
    three_days(&db).equals_raw().assert_via(&["daily"]);
    db.sql("DROP TABLE to_daily");
    let_changes_show();
    three_days(&db).equals_raw().assert_raw("no_rollup");
}

#[test]
fn raw_answers_when_a_rollup_is_dropped_between_plan_and_query() {
    // The drop must fall between two polls, which it nearly always does.
    let fell_back = (0..5).any(|_| {
        let db = Database::with(&[RAW, &rollup("daily", "toStartOfDay"), &rows("2026-03-01", 3, 300)].concat());
        let query = three_days(&db).set("cache", false);
        query.run().assert_via(&["daily"]);
        db.sql("DROP TABLE daily");
        let answer = query.equals_raw();
        assert!(!answer.accelerated());
        answer.indicator()["reason"]["code"] == "rewrite_failed" && answer.executed_sql().contains("FROM ev WHERE")
    });
    assert!(fell_back);
}
