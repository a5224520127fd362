//! Rollups that can differ from raw, in whole or in one column.

use super::*;

const TWO_HOURS: (&str, &str) = ("2026-03-01 10:00", "2026-03-01 11:59:59");

/// The newest versions reject some of these tables unless told otherwise.
fn target(columns: &str, engine: &str, key: &str) -> String {
    let lenient = engine.starts_with("Aggregating") && is_at_least(26, 6);
    let settings = if lenient { "SETTINGS allow_dimensions_outside_sorting_key = 1" } else { "" };
    format!("CREATE TABLE r (t DateTime, {columns}) ENGINE = {engine} ORDER BY ({key}) {settings}; ")
}

fn view(select: &str) -> String {
    format!("CREATE MATERIALIZED VIEW to_r TO r AS SELECT toStartOfHour(ts) AS t, {select}; ")
}

/// Each row is an insert of its own, and then all parts are merged.
fn merged(schema: &[&str], rows: &[&str]) -> Database {
    let inserts: String =
        rows.iter().map(|row| format!("INSERT INTO ev VALUES ('2026-03-01 10:10:00', {row}); ")).collect();
    Database::with(&format!("{} {inserts} OPTIMIZE TABLE ev FINAL; OPTIMIZE TABLE r FINAL", schema.concat()))
}

#[track_caller]
fn ask(db: &Database, select: &str, rest: &str) -> Answer {
    db.query(&format!("SELECT {select} FROM ev WHERE $__timeFilter(ts) {rest}"))
        .range(TWO_HOURS.0, TWO_HOURS.1)
        .equals_raw()
}

fn counts(filter: &str) -> String {
    target("site String, n UInt64", "SummingMergeTree", "site, t")
        + &view(&format!("site, count() AS n FROM ev {filter} GROUP BY t, site"))
}

#[test]
fn a_replacing_source() {
    let db =
        merged(&[&RAW.replace("= MergeTree", "= ReplacingMergeTree"), &counts("")], &["'a', '/', 1", "'a', '/', 2"]);
    assert_eq!(ask(&db, "count()", "").assert_raw("unsupported_source").value(), 1);
}

#[test]
fn a_dimension_that_the_key_lacks() {
    let table = target("site String, path String, n UInt64", "SummingMergeTree", "site, t");
    let db = merged(
        &[RAW, &table, &view("site, path, count() AS n FROM ev GROUP BY t, site, path")],
        &["'a', '/x', 1", "'a', '/y', 1"],
    );
    assert_eq!(ask(&db, "count() AS n", "GROUP BY path").assert_raw("missing_dimension").column("n"), json!([1, 1]));
    assert_eq!(ask(&db, "count()", "GROUP BY site").assert_via(&["r"]).value(), 2);
}

#[test]
fn columns_that_merge_in_another_way_than_they_were_computed() {
    let table = target("n UInt64, low SimpleAggregateFunction(max, Nullable(Float64))", "AggregatingMergeTree", "t");
    let db = merged(
        &[RAW, &table, &view("count() AS n, min(v) AS low FROM ev GROUP BY t")],
        &["'a', '/', 1", "'a', '/', 2"],
    );
    assert_eq!(ask(&db, "count()", "").assert_raw("missing_state").value(), 2);
    assert_eq!(ask(&db, "min(v)", "").assert_raw("missing_state").value(), 1);
}

#[test]
fn sums_that_cancel_in_a_summing_target_without_a_count() {
    let schema = [
        &RAW.replace("Nullable(Float64)", "Int64"),
        &target("site String, total Int64", "SummingMergeTree", "site, t"),
    ];
    let schema = schema.map(String::as_str).concat() + &view("site, sum(v) AS total FROM ev GROUP BY t, site");
    let db = merged(&[&schema], &["'a', '/', 5", "'a', '/', -5"]);
    db.sql("INSERT INTO ev VALUES ('2026-03-01 11:10:00', 'b', '/', 3)");
    let answer = ask(&db, "site, sum(v)", "GROUP BY site ORDER BY site");
    assert_eq!(answer.rows(), json!([["a", 0], ["b", 3]]));
    assert_eq!(answer.segment_tables(), ["ev", "r"]);
}

#[test]
fn a_sum_in_a_narrow_column() {
    let schema = [
        RAW.replace("Nullable(Float64)", "UInt8"),
        target("total UInt8", "SummingMergeTree", "t"),
        view("sum(v) AS total FROM ev GROUP BY t"),
    ];
    let db = merged(&[&schema.concat()], &["'a', '/', 200", "'a', '/', 100"]);
    assert_eq!(ask(&db, "sum(v)", "").assert_raw("missing_state").value(), 300);
}

#[test]
fn a_column_that_the_view_never_fills() {
    let table = target("site String, n UInt64, v Float64", "SummingMergeTree", "site, t");
    let db = merged(&[RAW, &table, &view("count() AS n FROM ev GROUP BY t")], &["'a', '/', 4"]);
    assert_eq!(ask(&db, "sum(v)", "").assert_raw("missing_state").value(), 4);
    assert_eq!(ask(&db, "site", "GROUP BY site").assert_raw("missing_dimension").value(), "a");
}

#[test]
fn views_that_filter_by_the_clock_join_or_multiply_rows() {
    let sites = "CREATE TABLE sites (site String) ENGINE = Memory; INSERT INTO sites VALUES ('a'), ('a'); ";
    for clause in
        ["WHERE ts > now() - 3600", "JOIN sites USING site", "ARRAY JOIN [1, 2] AS copy", "WHERE arrayJoin([1, 2]) > 0"]
    {
        let db = merged(&[RAW, sites, &counts(clause)], &["'a', '/', 1"]);
        assert_eq!(ask(&db, "count()", "").assert_raw("unsupported_view").value(), 1, "{clause}");
    }
}

#[test]
fn a_dimension_from_a_dictionary_that_changes() {
    let team = "joinGet('$db.teams', 'team', site)";
    let teams = "CREATE TABLE teams (site String, team String) ENGINE = Join(ANY, LEFT, site); INSERT INTO teams VALUES ('a', 'red');
        CREATE TABLE owners (site String, team String) ENGINE = Memory; INSERT INTO owners VALUES ('a', 'red');
        CREATE DICTIONARY owner (site String, team String) PRIMARY KEY site SOURCE(CLICKHOUSE(DB '$db' TABLE 'owners'))
          LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0); ";
    for team in [team, "dictGet('$db.owner', 'team', tuple(site))"] {
        let table = target("team String, n UInt64", "SummingMergeTree", "team, t");
        let db = merged(
            &[RAW, teams, &table, &view(&format!("{team} AS team, count() AS n FROM ev GROUP BY t, team"))],
            &["'a', '/', 1"],
        );
        let by_team = || ask(&db, &format!("{team} AS team, count()").replace("$db", &db.name), "GROUP BY team");
        (0..3).for_each(|_| assert_eq!(by_team().assert_raw("missing_dimension").rows(), json!([["red", 1]])));
        db.sql(
            "TRUNCATE TABLE teams; INSERT INTO teams VALUES ('a', 'blue');
             TRUNCATE TABLE owners; INSERT INTO owners VALUES ('a', 'blue'); SYSTEM RELOAD DICTIONARY $db.owner",
        );
        let_changes_show();
        assert_eq!(by_team().rows(), json!([["blue", 1]]));
    }
}

#[test]
fn a_raw_column_whose_type_or_default_is_altered() {
    let db = Database::with(&format!(
        "{RAW} {} ALTER TABLE ev ADD COLUMN weight UInt32 DEFAULT 1",
        rows("2026-03-01", 1, 60)
    ));
    let select = "sum(v) AS total, sum(weight) AS weights FROM ev GROUP BY t";
    db.sql(&(target("total Nullable(Float64), weights UInt64", "SummingMergeTree", "t") + &view(select)));
    db.sql(&format!("INSERT INTO r SELECT toStartOfHour(ts) AS t, {select}"));
    eventually(|| is_cached(&ask(&db, "sum(v / 2), sum(weight)", "")) && ask(&db, "sum(weight)", "").accelerated());

    db.sql("ALTER TABLE ev MODIFY COLUMN weight UInt32 DEFAULT 2");
    let_changes_show();
    assert_eq!(ask(&db, "sum(weight)", "").assert_raw("not_covered").value(), 240);
    ask(&db, "sum(v / 2), sum(weight)", "");

    ask(&db, "sum(v)", "").assert_via(&["r"]);
    db.sql("ALTER TABLE ev MODIFY COLUMN v Nullable(Int32) SETTINGS mutations_sync = 2");
    let_changes_show();
    assert_eq!(ask(&db, "sum(v)", "").frame().kinds(), ["*int64"]);
}

#[test]
fn a_view_of_one_site_needs_a_filter_that_implies_it() {
    let db = merged(&[RAW, &counts("WHERE site = 'a'")], &["'a', '/', 1", "'b', '/', 1"]);
    for implying in ["site = 'a'", "'a' = site", "site IN ('a')"] {
        assert_eq!(ask(&db, "count()", &format!("AND {implying}")).assert_via(&["r"]).value(), 1);
    }
    for other in ["1", "site IN ('a', 'b')", "site != 'b'", "(site = 'a' OR v = 1)"] {
        ask(&db, "count()", &format!("AND {other}")).assert_raw("filter_not_implied");
    }
}

#[test]
fn a_row_policy_on_raw_alone() {
    let db = Database::with(
        "DROP DATABASE IF EXISTS policy; CREATE DATABASE policy;
         CREATE TABLE policy.events (ts DateTime, site String) ENGINE = MergeTree ORDER BY ts;
         CREATE MATERIALIZED VIEW policy.hourly ENGINE = SummingMergeTree ORDER BY (t, site) AS
           SELECT toStartOfHour(ts) AS t, site, count() AS n FROM policy.events GROUP BY t, site;
         INSERT INTO policy.events VALUES ('2026-03-01 10:10:00', 'shown'), ('2026-03-01 10:10:00', 'hidden')",
    );
    let query = db.query("SELECT count() FROM policy.events WHERE $__timeFilter(ts)").range(TWO_HOURS.0, TWO_HOURS.1);
    assert_eq!(query.equals_raw().assert_raw("row_policy").value(), 1);
    let vouched = db.source(json!({ "declaredCoverage": [{ "table": "policy.hourly" }] }));
    let query = query.through(&vouched);
    assert_eq!(query.equals_raw().assert_raw("row_policy").value(), 1);

    // The plan of an empty table shows no policy.
    db.sql("TRUNCATE TABLE policy.events");
    let_changes_show();
    assert_eq!(query.equals_raw().assert_raw("row_policy").value(), 0);
}
