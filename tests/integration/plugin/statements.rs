//! SQL as people leave it in an editor, and how its columns are learned.

use super::assert_says;
use super::proxy::{Action, Proxy};
use crate::support::*;

#[test]
fn endings_and_format_clauses_change_nothing() {
    let db = Database::new();
    for sql in [
        "SELECT 1 AS a;",
        "SELECT 1 AS a -- why",
        "\u{feff}/* first */ SELECT 1 AS a; -- last\r\n",
        "SELECT 1 AS a // it's fine",
        "(SELECT 1 AS a)",
        "SELECT 1 AS a FORMAT JSON",
        "SELECT 1 AS a FORMAT Pretty SETTINGS max_threads = 1;",
        "SELECT 1 AS a SETTINGS max_threads = 1 FORMAT CSV",
        "SELECT toUInt8(count()) AS a FROM numbers(1) GROUP BY number WITH TOTALS",
        "SELECT 1 AS a SETTINGS extremes = 1",
    ] {
        let answer = db.query(sql).run();
        assert_eq!((answer.frame().names(), answer.rows()), (vec!["a"], json!([[1]])), "{sql}");
    }
}

#[test]
fn statements_other_than_select_are_shown() {
    let db = Database::with("CREATE TABLE t (a UInt8) ORDER BY a");
    assert_eq!(db.query("SHOW TABLES;").run().rows(), json!([["t"]]));
    assert_eq!(db.query("SHOW TABLES LIKE 'none'").run().frame().names(), ["name"]);
    assert_eq!(db.query("DESCRIBE t").run().column("type"), json!(["UInt8"]));
    assert_eq!(db.query("EXISTS t").run().value(), 1);
    assert_says(db.query("SHOW CREATE TABLE t").run().value().as_str().unwrap(), "CREATE TABLE");
    assert_says(&db.query("EXPLAIN SYNTAX SELECT a FROM t").run().rows().to_string(), "SELECT");
}

#[test]
fn duplicate_names_stay_apart() {
    let db = Database::new();
    for (sql, row) in
        [("SELECT 1 AS a, 2, 1 AS a", json!([1, 2, 1])), ("SELECT [] AS a, 2, [] AS a", json!([[], 2, []]))]
    {
        let answer = db.query(sql).run();
        assert_eq!((answer.frame().names(), answer.rows()), (vec!["a", "2", "a"], json!([row])));
    }
}

#[test]
fn bad_sql_gets_the_servers_words_and_fails_alone() {
    let db = Database::new();
    let [syntax, good, table] = ["SELECT 1 +", "SELECT 2", "SELECT * FROM nowhere"].map(|sql| db.query(sql));
    let results = run_together(&[syntax, good, table, db.query("SELECT 3").set("acceleration", json!([]))]);
    let failure = |index: usize| results[index].as_ref().unwrap_err();
    assert_says(&failure(0).message, "failed at position 11");
    assert_eq!(results[1].as_ref().unwrap().value(), 2);
    assert_says(&failure(2).message, "UNKNOWN_TABLE");
    assert_eq!((failure(2).status, failure(3).status), (400, 400));
    assert_eq!(failure(2).source, "downstream");
}

#[test]
fn a_changed_column_is_never_read_as_what_it_was() {
    let db = Database::with("CREATE TABLE t (id UInt8, a UInt32) ORDER BY id; INSERT INTO t VALUES (1, 60)");
    let query = db.query("SELECT * EXCEPT id FROM t").acceleration("off");
    assert_eq!(query.run().value(), 60);
    // Both come as the same Arrow type.
    db.sql("ALTER TABLE t MODIFY COLUMN a DateTime SETTINGS mutations_sync = 1");
    let_changes_show();
    assert_eq!(query.run().value(), 60_000);
    db.sql("ALTER TABLE t ADD COLUMN u UUID");
    let_changes_show();
    assert_eq!(query.run().frame().kinds(), ["time.Time", "string"]);
}

#[test]
fn a_name_that_spells_the_range_follows_it() {
    let db = Database::with("CREATE TABLE t (ts DateTime) ORDER BY ts");
    for seconds in [1_700_000_000, 1_700_000_060] {
        let answer = db.query("SELECT countIf(ts >= $__fromTime) FROM t").range_ms(seconds * 1000, 1 << 41).run();
        assert_says(answer.frame().names()[0], &seconds.to_string());
    }
}

#[test]
fn a_query_that_the_server_must_print_runs_once_when_it_is_known() {
    let (db, proxy) = (Database::new(), Proxy::new(|_| Action::Relay));
    let source = db.source(proxy.settings(json!({})));
    let run =
        |from| source.query("SELECT generateUUIDv4() AS u WHERE now() > $__fromTime").range_ms(from, 1 << 41).run();
    run(1_700_000_000_000);
    run(1_700_000_060_000);
    assert_eq!(proxy.seen(|request| request.runs("1700000060")).len(), 1);
}

#[test]
fn a_querys_own_settings_apply_once_and_at_the_top() {
    let db = Database::new();
    let run = |sql: &str| db.query(sql).run().rows();
    assert_eq!(run("SELECT number AS t, [] FROM numbers(4) SETTINGS offset = 1, limit = 2"), json!([[1, []], [2, []]]));
    assert_eq!(run("SELECT 1, [] SETTINGS max_threads = 1 UNION ALL SELECT 1, []"), json!([[1, []], [1, []]]));
    let join =
        "SELECT b FROM (SELECT 1 AS a) l LEFT JOIN (SELECT 2 AS a, 3 AS b) r USING a SETTINGS join_use_nulls = 1";
    assert_eq!(db.query(join).run().frame().kinds(), ["*uint8"]);
    if !is_at_least(26, 1) {
        assert_eq!(run("SELECT 1, [] SETTINGS allow_experimental_analyzer = 0"), json!([[1, []]]));
    }
}

#[test]
fn custom_settings_do_not_disturb_the_plugins_own_reads() {
    let db = Database::with("CREATE TABLE t (a Tuple(b UInt8)) ORDER BY tuple(); INSERT INTO t VALUES (tuple(1))");
    for setting in ["use_query_cache", "describe_include_subcolumns", "extremes", "readonly"] {
        let source = db.source(json!({"customSettings": [{"setting": setting, "value": "1"}]}));
        let warnings = source.health()["details"]["warnings"].to_string();
        assert_eq!(warnings.contains("Nothing is accelerated"), setting == "use_query_cache", "{setting}: {warnings}");
        assert_eq!(source.query("SELECT a FROM t").run().value(), json!({"b": 1}), "{setting}");
        assert_eq!(source.get("tables").0, 200, "{setting}");
    }
}
