//! How long parsing and planning take for a table with 50 rollups. No server is needed.

#[path = "../../tests/plans/world.rs"]
mod world;

use std::hint::black_box;
use std::time::Instant;

use itertools::Itertools;
use world::World;

const DIMENSIONS: [&str; 5] = ["route", "device", "network", "country", "browser"];
const BUCKETS: [(&str, u64); 5] = [
    ("toStartOfMinute", 1),
    ("toStartOfFiveMinutes", 5),
    ("toStartOfFifteenMinutes", 15),
    ("toStartOfHour", 60),
    ("toStartOfDay", 1440),
];
const RANGE: &str = "ts >= toDateTime(1772361021) AND ts <= toDateTime(1774780221) AND project = 'shop'";

fn main() {
    let columns = |names: &[&str]| names.iter().map(|name| format!("{name} String")).join(", ");
    let mut ddl = format!(
        "CREATE TABLE ev (ts DateTime, project String, {}, v Float64) ENGINE = MergeTree ORDER BY ts;",
        columns(&DIMENSIONS)
    );
    let mut facts = vec!["auto".to_owned(), "zone Europe/Berlin".to_owned(), "rows ev 10000000000".to_owned()];
    for (number, (pair, (bucket, minutes))) in
        DIMENSIONS.into_iter().combinations(2).cartesian_product(BUCKETS).enumerate()
    {
        let keys = pair.join(", ");
        ddl += &format!(
            "CREATE TABLE r{number} (t DateTime, project String, {}, n UInt64, total Float64,
               spread AggregateFunction(quantileTDigest, Float64)) ENGINE = SummingMergeTree ORDER BY (project, t, {keys});
             CREATE MATERIALIZED VIEW to_r{number} TO r{number} AS SELECT {bucket}(ts) AS t, project, {keys}, count() AS n,
               sum(v) AS total, quantileTDigestState(v) AS spread FROM ev GROUP BY ALL;",
            columns(&pair)
        );
        facts.push(format!("rows r{number} {}", (50_000_000 + 1_000_000 * number as u64) / minutes));
    }
    let world = World::new(&ddl, &facts.iter().map(String::as_str).collect_vec());
    let queries = [
        (
            "all 50 fit",
            format!(
                "SELECT toStartOfDay(ts) AS t, count(), avg(v), quantileTDigest(0.75)(v) FROM ev WHERE {RANGE} GROUP BY t ORDER BY t"
            ),
        ),
        (
            "20 fit",
            format!(
                "SELECT route, quantileTDigest(0.75)(v) AS p FROM ev WHERE {RANGE} GROUP BY route HAVING count() > 50 ORDER BY p DESC LIMIT 10"
            ),
        ),
    ];
    for (name, sql) in queries {
        assert!(world.plan(&sql).is_some_and(|plan| plan.indicator.accelerated && plan.indicator.rollups.len() == 50));
        let time = |_| {
            let began = Instant::now();
            black_box(world.plan(black_box(&sql)));
            began.elapsed()
        };
        println!("{name}: {:?} (median of 1001)", (0..1001).map(time).sorted().nth(500).unwrap_or_default());
    }
}
