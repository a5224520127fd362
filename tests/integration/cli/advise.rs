use super::*;
use crate::families::dashboard;

const DAY: i64 = 86_400;

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// Enough rows in the last six days for a rollup to beat raw.
fn large() -> Database {
    Database::with(
        "CREATE TABLE ev (ts DateTime('UTC'), site LowCardinality(String), kind Nullable(UInt8), id UInt64, v UInt32)
        ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY ts TTL ts + INTERVAL 30 DAY;
        INSERT INTO ev SELECT now() - 500000 + intDiv(number, 4), ['a', 'b', 'c'][1 + number % 3], nullIf(number % 4, 0), number, number % 100
        FROM numbers(2000000)",
    )
}

fn grouped_by(keys: &str) -> String {
    format!("SELECT toStartOfHour(ts) AS time, {keys}, sum(v), avg(v) FROM ev WHERE $__timeFilter(ts) GROUP BY ALL")
}

#[test]
fn a_dashboard_of_twelve_panels_ends_accelerated_and_equal_to_raw() {
    // Small granules let these rows stand for more: a range's edges read one for each service and operation.
    let db =
        Database::with(&include_str!("../families/traces/raw.sql").replace(';', " SETTINGS index_granularity = 256"));
    let panels = include_str!("../families/traces/panels.sql");
    let rows = [
        ("param_start", now() - 20 * DAY),
        ("param_seconds", 20 * DAY - 600),
        ("param_rows", 8_000_000),
        ("param_seed", 1),
    ];
    db.sql_with(include_str!("../families/traces/rows.sql"), &rows);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, dashboard::exported(panels, "now-20d", "1d")).unwrap();
    let (path, views) = (file.path().to_str().unwrap(), || {
        db.sql("SELECT count() FROM system.tables WHERE database = '$db' AND engine = 'MaterializedView'")
    });

    rollhouse(&db, &["advise", path, "--apply"]).exits(1).says("--yes");
    assert_eq!(views(), "0");
    let applied = rollhouse(&db, &["advise", path, "--apply", "--yes", "--json"]).exits(0).json();
    assert!((1..=4).contains(&views().parse().unwrap()), "{applied:#}");
    assert_eq!(applied["advice"]["unserved"], json!([]), "{applied:#}");

    assert_eq!(dashboard::panels(panels).count(), 12);
    for (title, sql) in dashboard::panels(panels) {
        let query =
            db.query(sql).range_ms((now() - 20 * DAY) * 1000, now() * 1000).interval(DAY as u64).acceleration("auto");
        let query = if sql.contains("approximate") { query.approximate(&["approximate"]) } else { query };
        eventually(|| !query.run().indicator().to_string().contains("proof_pending"));
        let answer = query.equals_raw();
        assert!(answer.accelerated(), "{title}\n{}\n{applied:#}", answer.explanation());
    }
    for undo in
        applied["advice"]["proposals"].as_array().unwrap().iter().flat_map(|own| own["undo"].as_array().unwrap())
    {
        db.sql(undo.as_str().unwrap());
    }
    assert_eq!(db.sql("SELECT name FROM system.tables WHERE database = '$db'"), "spans");
}

#[test]
fn advice_follows_a_table_from_its_first_rollup_to_a_wider_one() {
    let db = large();
    let advise =
        |sql: &str, more: &[&str]| rollhouse(&db, &[&["advise", sql, "--from", "now-6d"], more].concat()).exits(0);
    advise(&grouped_by("id"), &[]).says("No new rollup").says("No rollup would beat raw");

    // The editor gets the same advice, also for a user who may only read.
    let pinned = grouped_by("site").replace("GROUP", "AND site = 'a' GROUP");
    let run = json!({ "query": { "rawSql": pinned }, "from": (now() - 6 * DAY) * 1000, "to": now() * 1000 });
    let (status, shown) = db.source_as(User::READER).post("advice", run);
    assert_eq!(status, 200, "{shown}");
    let script = advise(&pinned, &[]).says(shown["proposals"][0]["ddl"].as_str().unwrap());
    let script =
        script.says("ORDER BY (site, bucket)").says("TTL bucket + INTERVAL 400 DAY").says("-- DROP VIEW").stdout;
    db.sql(&script.lines().filter(|line| !line.starts_with("--")).map(|line| format!("{line}\n")).collect::<String>());
    advise(&pinned, &[]).says("No new rollup").says("rollhouse backfill");
    rollhouse(&db, &["backfill", "ev_hourly_by_site"]).exits(0);

    db.sql("INSERT INTO ev_hourly_by_site (bucket, site, row_count) VALUES (toStartOfHour(now()) - INTERVAL 100 DAY, 'a', 5)");
    let history = || db.sql("SELECT sum(row_count) FROM ev_hourly_by_site");
    advise(&grouped_by("site, kind"), &["--apply", "--yes"]).says("ev_hourly_by_kind_site").says("but keep it");
    assert_eq!(history(), "2000005");
    assert_eq!(
        db.sql("SELECT sum(row_count), sumIf(row_count, kind IS NULL) FROM ev_hourly_by_kind_site"),
        "2000000\t500000"
    );
}

#[test]
fn nothing_is_proposed_where_the_edges_of_a_range_read_all_of_raw() {
    let db = large();
    db.sql("CREATE TABLE scattered ENGINE = MergeTree ORDER BY (v, site, ts) AS SELECT * FROM ev");
    let advise = |sql: &str| rollhouse(&db, &["advise", sql, "--from", "now-5d"]).exits(0);
    advise(&grouped_by("site")).says("CREATE MATERIALIZED VIEW");
    advise(&grouped_by("site").replace("FROM ev", "FROM scattered")).says("No rollup would beat raw");
}

#[test]
fn the_query_log_stands_in_for_dashboards() {
    if !has_query_log() {
        return drop(rollhouse(&Database::new(), &["advise", "--query-log"]).exits(1).says("no system.query_log"));
    }
    let db = large();
    db.sql("SELECT site, max(v), uniq(v) FROM ev WHERE ts > now() - INTERVAL 6 DAY GROUP BY site; SYSTEM FLUSH LOGS");
    let advice = rollhouse(&db, &["advise", "--query-log", "--json"]).exits(0).json();
    assert_eq!(advice["proposals"][0]["dimensions"], json!(["site"]), "{advice:#}");
}

#[test]
fn unused_lossy_and_too_many_views_are_named() {
    let view = |name: &str, key: &str| {
        format!(
            "CREATE MATERIALIZED VIEW {name} ENGINE = SummingMergeTree ORDER BY {key} AS
            SELECT toDate(ts) AS day, site, count() AS n FROM ev GROUP BY day, site;\n"
        )
    };
    let idle: String = (0..20).map(|number| view(&format!("idle{number}"), "(day, site)")).collect();
    let db = Database::with(&format!("{RAW}{idle}{}", view("lossy", "day")));
    let advice = rollhouse(&db, &["advise", "SELECT max(v) FROM ev", "--json"]).exits(0).json();
    let found: Vec<Value> =
        advice["findings"].as_array().unwrap().iter().map(|own| json!([own["kind"], own["table"]])).collect();
    for (kind, table) in [("lossy", "lossy"), ("many_views", "ev"), ("unused", "idle7"), ("unfilled", "idle7")] {
        assert!(found.contains(&json!([kind, format!("{}.{table}", db.name)])), "{kind} in {advice:#}");
    }
}
