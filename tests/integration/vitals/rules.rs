//! When the provisioned alert rules fire.

use jiff::Timestamp;

use super::{DAY, HOUR, initialised, items, provisioned, seed};
use crate::support::*;

pub(super) fn all() -> Vec<Value> {
    items(&provisioned("alerting/web-vitals.json")["groups"][0]["rules"]).to_vec()
}

/// The labels of the series that cross the rule's threshold at `now`.
fn firing(db: &Database, uid: &str, now: i64) -> Vec<String> {
    let rule = all().into_iter().find(|rule| rule["uid"] == format!("web-vitals-{uid}")).unwrap();
    let (query, test) = (&rule["data"][0], &rule["data"][1]["model"]["conditions"][0]["evaluator"]);
    let from = now - 1000 * query["relativeTimeRange"]["from"].as_i64().unwrap();
    let answer = db.query_json(query["model"].clone()).range_ms(from, now).alert().unwrap();
    let threshold = test["params"][0].as_f64().unwrap();
    let crosses = |field: &&Field| match (test["type"].as_str().unwrap(), field.values[0].as_f64().unwrap()) {
        ("gt", value) => value > threshold,
        ("lt", value) => value < threshold,
        (other, _) => panic!("unknown test {other}"),
    };
    let fields = answer.frames.iter().flat_map(|frame| &frame.fields);
    fields.filter(crosses).map(|field| field.labels.values().cloned().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn only_the_regression_fires_a_rule_on_the_sample_data() {
    let db = initialised();
    let end = seed(&db, 300_000, 2);
    let regression = end - 2 * DAY / 10;
    for now in (0..47).map(|hours| end - hours * HOUR) {
        if now <= regression {
            assert_eq!(firing(&db, "lcp", now), [""; 0], "{} hours back", (end - now) / HOUR);
        } else if now - HOUR >= regression {
            assert_eq!(firing(&db, "lcp", now), ["demo-shop /product/:id"]);
        }
    }
    for uid in ["inp", "cls", "stopped", "project-stopped"] {
        assert_eq!(firing(&db, uid, end), [""; 0], "{uid}");
    }
    assert_eq!(firing(&db, "stopped", end + HOUR), [""]);
    db.sql("INSERT INTO web_vitals (ts, project, metric) VALUES (now() + 5400, 'demo-shop', 'LCP')");
    assert_eq!(firing(&db, "project-stopped", end + 2 * HOUR), ["demo-docs"]);
}

#[test]
fn a_rule_needs_enough_samples_and_a_value_above_its_threshold() {
    let db = initialised();
    for (metric, threshold) in [("LCP", 2500.0), ("INP", 200.0), ("CLS", 0.1)] {
        for (route, value, samples) in [("at", threshold, 100), ("above", threshold * 1.01, 100), ("thin", 9000.0, 99)]
        {
            db.sql(&format!(
                "INSERT INTO web_vitals (ts, project, metric, route, value)
                 SELECT now() - 60, 'p', '{metric}', '{route}', {value} FROM numbers({samples})"
            ));
        }
        let_changes_show();
        assert_eq!(firing(&db, &metric.to_lowercase(), Timestamp::now().as_millisecond()), ["p above"]);
    }
}
