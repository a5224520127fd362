//! `vitals init` and `vitals seed`.

use std::process::Stdio;

use super::collector::eventually;
use super::{assert_samples, initialised, items, run, seed, vitals};
use crate::support::*;

#[test]
fn init_creates_only_what_is_missing() {
    let db = Database::with("DROP DATABASE $db SYNC");
    assert_eq!(items(&run(&db, "init --dry-run").unwrap()["statements"]).len(), 31);
    for command in ["seed", "collect --listen 127.0.0.1:0 --spool target/tmp/spool"] {
        assert!(run(&db, command).unwrap_err().contains("Run `rollhouse vitals init` first"));
    }
    assert_eq!(items(&run(&db, "init").unwrap()["created"]).len(), 31);
    seed(&db, 1000, 1);
    db.sql("DROP VIEW web_vitals_route_1h_mv");
    assert_eq!(run(&db, "init").unwrap(), json!({ "created": ["web_vitals_route_1h_mv"], "earlierRows": 1000 }));
    assert_eq!(run(&db, "init").unwrap()["created"], json!([]));
    assert_samples(&db, 1000);
}

#[test]
fn other_peoples_tables_and_rows_are_left_alone() {
    let db = Database::with("CREATE TABLE web_vitals (ts DateTime, lcp Float64) ENGINE = MergeTree ORDER BY ts");
    assert!(run(&db, "init").unwrap_err().contains("a different table named web_vitals"));
    assert_eq!(db.sql("SHOW TABLES").trim(), "web_vitals");

    let db = initialised();
    db.sql("INSERT INTO web_vitals (ts, project, metric) VALUES (now(), 'shop', 'LCP')");
    assert!(run(&db, "seed").unwrap_err().contains("holds real beacons"));
    assert_samples(&db, 1);
}

#[test]
fn ratings_change_just_above_each_threshold() {
    let db = initialised();
    let ratings = db.sql(
        "INSERT INTO web_vitals (ts, metric, value) SELECT now(), t.1, arrayJoin([t.2, t.2 * 1.001, t.3, t.3 * 1.001])
         FROM (SELECT arrayJoin([('LCP', 2500., 4000.), ('INP', 200., 500.), ('CLS', 0.1, 0.25), ('FCP', 1800., 3000.),
                                 ('TTFB', 800., 1800.)]) AS t);
         SELECT DISTINCT groupArray(rating) FROM (SELECT metric, rating FROM web_vitals ORDER BY value) GROUP BY metric",
    );
    assert_eq!(ratings.trim(), "['good','needs-improvement','needs-improvement','poor']");
}

#[test]
fn sample_data_is_skewed_as_a_site_is_and_goes_on_where_it_stopped() {
    let db = initialised();
    seed(&db, 50_000, 2);
    assert_samples(&db, 50_000);
    let ratios = db.sql(
        "SELECT countIf(route = '/product/:id') > 10 * countIf(route = '/about'),
                countIf(toHour(ts) = 16) > 2 * countIf(toHour(ts) = 4),
                avgIf(value, metric = 'INP' AND device_tier = 'low') > 2 * avgIf(value, metric = 'INP' AND device_tier = 'high'),
                countIf(metric = 'INP') < countIf(metric = 'LCP')
         FROM web_vitals",
    );
    assert_eq!(ratios.trim(), "1\t1\t1\t1");

    let count = || db.sql("SELECT count() FROM web_vitals").trim().parse::<u64>().unwrap();
    let mut following = vitals(&clickhouse_url(), &db.name, "seed --rows 500000 --days 2 --follow 1");
    let mut following = following.stdout(Stdio::null()).spawn().unwrap();
    for _ in 0..2 {
        let before = count();
        eventually(|| count() > before);
    }
    following.kill().unwrap();
    following.wait().unwrap();
    assert_eq!(db.sql("SELECT count() < 55000, count() = uniqExact(id) FROM web_vitals").trim(), "1\t1");
}
