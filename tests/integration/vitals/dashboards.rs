//! Every panel and variable is accelerated and equals raw, with the variables on All or any one of them set.

use super::{DAY, HOUR, initialised, items, provisioned, rules, seed};
use crate::support::*;

const DASHBOARDS: [&str; 2] = ["dashboards/web-vitals-overview.json", "dashboards/web-vitals-route.json"];

const CHOICES: [(&str, &str); 5] =
    [("project", "demo-shop"), ("route", "/product/:id"), ("device_tier", "mid"), ("network", "4g"), ("country", "US")];

/// A range, and the step in seconds that Grafana picks for it with 25 points and a minimum of five minutes.
#[derive(Clone, Copy, Debug)]
struct Window {
    from: i64,
    to: i64,
    step: u64,
}

/// Each panel's query and each variable's, by name.
fn queries() -> Vec<(String, Value)> {
    let mut queries = Vec::new();
    for dashboard in DASHBOARDS.map(provisioned) {
        for panel in items(&dashboard["panels"]) {
            if panel["type"] == "timeseries" {
                assert_eq!((&panel["interval"], &panel["maxDataPoints"]), (&json!("5m"), &json!(25)));
            }
            queries.extend(items(&panel["targets"]).iter().map(|target| (panel["title"].to_string(), target.clone())));
        }
        for variable in items(&dashboard["templating"]["list"]).iter().filter(|variable| variable["type"] == "query") {
            let query = (format!("${}", variable["name"]), json!({ "rawSql": variable["query"] }));
            if !queries.contains(&query) {
                queries.push(query);
            }
        }
    }
    queries
}

fn variables(metric: &str, chosen: Option<(&str, &str)>) -> Value {
    let mut variables = json!({ "metric": { "value": metric } });
    for (name, _) in CHOICES {
        variables[name] = json!({ "value": "all", "all": true });
    }
    if let Some((name, value)) = chosen {
        variables[name] = json!({ "value": [value] });
    }
    variables
}

/// Gathers what went wrong, so that one run names every panel at fault.
struct Audit<'a> {
    db: &'a Database,
    oracle: &'a Database,
    faults: Vec<String>,
}

impl Audit<'_> {
    fn check(&mut self, name: &str, model: &Value, variables: &Value, window: Window) -> Answer {
        let [query, raw] = [self.db, self.oracle].map(|db| {
            let query = db.query_json(model.clone()).set("variables", variables.clone());
            query.range_ms(window.from, window.to).interval(window.step)
        });
        let answer = query.run();
        let route = if answer.accelerated() { Ok(()) } else { Err("not accelerated".to_owned()) };
        if let Err(fault) = raw.compare_with_raw(&answer).and(route) {
            self.faults.push(format!("{name}: {fault}, {window:?}, {variables}\n{}", answer.explanation()));
        }
        answer
    }

    /// Each query on All, and with `choices` of the variables set in turn. The next query goes on with the next ones.
    fn check_everything(&mut self, window: Window, choices: usize) {
        let mut chosen = CHOICES.into_iter().cycle();
        for (name, model) in queries() {
            let answer = self.check(&name, &model, &variables("LCP", None), window);
            assert!(!answer.frame().rows().is_empty(), "{name} is empty");
            for (chosen, metric) in chosen.by_ref().take(choices).zip(["CLS", "LCP", "INP", "FCP", "TTFB"]) {
                self.check(&name, &model, &variables(metric, Some(chosen)), window);
            }
        }
        for rule in rules::all() {
            self.check(&rule["title"].to_string(), &rule["data"][0]["model"], &json!({}), window);
        }
    }

    #[track_caller]
    fn finish(self) {
        let names: Vec<_> = self.faults.iter().filter_map(|fault| fault.lines().next()).collect();
        assert!(self.faults.is_empty(), "{}\n\nThe first in full: {}", names.join("\n"), self.faults[0]);
    }
}

#[test]
fn an_hour_a_day_and_a_week() {
    let db = initialised();
    let to = seed(&db, 50_000, 15) - 1_234;
    let mut audit = Audit { db: &db, oracle: &db, faults: Vec::new() };
    audit.check_everything(Window { from: to - DAY, to, step: 3600 }, CHOICES.len());
    audit.check_everything(Window { from: to - 7 * DAY, to, step: 6 * 3600 }, 0);
    // Only the totals are kept by five minutes.
    for (name, model) in queries().iter().filter(|(_, model)| model["format"] == 0) {
        audit.check(name, model, &variables("LCP", None), Window { from: to - HOUR, to, step: 300 });
    }
    audit.finish();
}

#[test]
fn four_weeks_and_a_year_of_which_raw_has_lost_most() {
    let db = initialised();
    let lasting = Database::new();
    lasting.sql(&format!(
        "CREATE TABLE web_vitals ENGINE = MergeTree ORDER BY (metric, ts) EMPTY AS SELECT *, rating FROM {0}.web_vitals;
         CREATE MATERIALIZED VIEW copy TO web_vitals AS SELECT *, rating FROM {0}.web_vitals",
        db.name
    ));
    let to = seed(&db, 40_000, 380) - 1_234;
    lasting.sql("DROP VIEW copy SYNC");
    db.sql("ALTER TABLE web_vitals MATERIALIZE TTL SETTINGS mutations_sync = 2");
    assert_eq!(db.sql("SELECT min(ts) > now() - INTERVAL 92 DAY FROM web_vitals").trim(), "1");
    assert_eq!(lasting.sql("SELECT count() FROM web_vitals").trim(), "40000");

    let mut audit = Audit { db: &db, oracle: &lasting, faults: Vec::new() };
    audit.check_everything(Window { from: to - 28 * DAY, to, step: 86_400 }, 1);
    // Where raw has expired, rollups answer in whole buckets.
    audit.check_everything(Window { from: (to / DAY - 365) * DAY, to, step: 7 * 86_400 }, CHOICES.len());
    audit.finish();
}

#[test]
fn thin_samples_are_not_ranked_and_the_distribution_is_the_datas() {
    let db = initialised();
    db.sql(
        "INSERT INTO web_vitals (ts, metric, route, value) SELECT now(), 'LCP', '/thin', 9000 FROM numbers(99);
         INSERT INTO web_vitals (ts, metric, route, value) SELECT now(), 'LCP', '/slow', 3200 FROM numbers(101);
         INSERT INTO web_vitals (ts, metric, route, value) SELECT now(), 'LCP', '/fast', 700 FROM numbers(800)",
    );
    let panel = |title: &str| {
        let (_, model) = queries().into_iter().find(|(name, _)| name.contains(title)).unwrap();
        db.query_json(model).set("variables", variables("LCP", None)).run()
    };
    assert_eq!(panel("Slowest routes").column("Route"), json!(["/slow", "/fast"]));
    let mut bars = panel("distribution").frame().rows();
    bars.retain(|bar| bar[1..].iter().any(|share| share.as_f64() > Some(0.0)));
    assert_eq!(
        json!(bars),
        json!([["1000 ms", 0.8, null, null], ["3500 ms", null, 0.1, null], ["more", null, null, 0.1]])
    );
}
