//! The rollup health dashboard, its alert rule and its metrics.

use reqwest::Method;

use super::*;

const DASHBOARD: &str = include_str!("../../../provisioning/dashboards/rollup-health.json");
const RULES: &str = include_str!("../../../provisioning/alerting/rollup-health.json");

#[test]
fn panels_rule_and_metrics_show_drift_to_a_reader() {
    // The rollups began on the second day, which is no drift.
    let (table, _) = RAW.split_once(";\n").unwrap();
    let rows = |first, count| {
        format!(
            "INSERT INTO ev SELECT toDateTime('2026-03-01', 'UTC') + number * 300, 'a', 1 FROM numbers({first}, {count});\n"
        )
    };
    let db = Database::with(&format!("{table};\n{}{HOURLY}{DAILY}{}", rows(0, 300), rows(300, 2580)));
    let source = db.source_as(User::READER);
    let march = |sql: &str| source.query(sql).range("2026-03-01", "2026-03-11");
    let status = |columns: &str| {
        march(&format!("SELECT {columns} FROM rollhouse_rollups WHERE raw = '{}.ev' ORDER BY rollup", db.name))
    };
    eventually(|| status("unknown_seconds").run().rows() == json!([[0], [0]]));
    let sound = status("grain, proven_seconds / 3600, drift_seconds, rows, parts, bytes > 0").run().rows();
    assert_eq!(sound, json!([["1 day", 192, 0, 9, 1, 1], ["1 hour", 214, 0, 215, 1, 1]]));

    db.sql("ALTER TABLE hourly DELETE WHERE toDate(ts) = '2026-03-05' SETTINGS mutations_sync = 1");
    eventually(|| status("drift_seconds").run().rows() == json!([[0], [86_400]]));
    let rules: Value = serde_json::from_str(RULES).unwrap();
    let rule = march(rules["groups"][0]["rules"][0]["data"][0]["model"]["rawSql"].as_str().unwrap()).alert().unwrap();
    let hourly = rule.frames.iter().find(|frame| frame.fields[0].labels["rollup"] == format!("{}.hourly", db.name));
    assert_eq!(hourly.unwrap().rows(), [[json!(86_400)]]);
    let metrics =
        || grafana(Method::GET, "/api/plugins/rollhouse-clickhouse-datasource/metrics").send().unwrap().text();
    let own = format!("datasource=\"{}\",rollup=\"{}.hourly\"}} 86400", source.uid, db.name);
    eventually(|| {
        metrics()
            .unwrap()
            .lines()
            .any(|line| line.starts_with("rollhouse_rollup_drift_seconds{") && line.ends_with(&own))
    });

    march("SELECT count() FROM ev WHERE $__timeFilter(ts)").run().assert_accelerated();
    march("SELECT v, count() FROM ev WHERE $__timeFilter(ts) GROUP BY v").run().assert_raw("missing_dimension");
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let now = jiff::Timestamp::now().as_millisecond();
    for panel in dashboard["panels"].as_array().unwrap() {
        let rows = source.query_json(panel["targets"][0].clone()).range_ms(now - 600_000, now).run().rows();
        match panel["title"].as_str().unwrap() {
            "Queries accelerated" => assert_eq!(rows, json!([[0.5]])),
            "Commonest reasons for raw" => assert_eq!(rows, json!([["missing_dimension", 1]])),
            title => assert_ne!(rows, json!([]), "{title}"),
        }
    }
}
