//! No panel changes anything, whatever its user may do.

use super::proxy::{Action, Proxy};
use super::{assert_says, rolled_up, total};
use crate::support::*;

#[test]
fn a_user_with_every_grant_cannot_write() {
    let db = Database::with("CREATE TABLE t (a UInt8) ORDER BY a; INSERT INTO t VALUES (1)");
    let source = db.source(json!({"customSettings": [{"setting": "readonly", "value": "0"}]}));
    for sql in [
        "INSERT INTO t VALUES (2)",
        "INSERT INTO t SETTINGS readonly = 0 VALUES (2)",
        "WITH 2 AS b INSERT INTO t SELECT b",
        "INSERT INTO FUNCTION null('a UInt8') VALUES (2)",
        "/* SELECT */ TRUNCATE t",
        "DROP TABLE t",
        "ALTER TABLE t DELETE WHERE 1",
        "CREATE TEMPORARY TABLE u (a UInt8)",
        "KILL QUERY WHERE 0",
        "SET readonly = 0",
        "SELECT 1; DROP TABLE t",
        "SELECT 1 PARALLEL WITH DROP TABLE t",
        "SELECT 1 SETTINGS readonly = DEFAULT",
    ] {
        assert_says(&source.query(sql).error(), "Rollhouse only reads");
    }
    assert_eq!(db.sql("SELECT groupArray(a) FROM t"), "[1]");
    let settings = source.query("SELECT getSetting('readonly'), getSetting('max_threads') SETTINGS max_threads = 3");
    assert_eq!(settings.run().rows(), json!([[2, 3]]));
}

#[test]
fn a_readonly_user_is_sent_no_setting() {
    let db = Database::with(
        "CREATE TABLE t (ts DateTime, site String) ORDER BY ts; INSERT INTO t VALUES (0, 'a'), (0, 'b')",
    );
    let proxy = Proxy::new(|_| Action::Relay);
    let reader = db.source_with(User::READER, proxy.settings(json!({})), json!({}));
    assert_eq!(reader.health()["status"], "OK");
    let filters = json!([{"key": "site", "operator": "=", "value": "a"}]);
    assert_eq!(
        reader.query("SELECT count() FROM t").set("adhocFilters", filters).header("X-Panel-Id", "1").run().value(),
        1
    );
    let run = &proxy.seen(|request| request.runs("count()"))[0];
    let names: Vec<_> = run.target.split(['?', '&']).filter_map(|pair| Some(pair.split_once('=')?.0)).collect();
    assert_eq!(names, ["database", "default_format", "query_id"]);
}

#[test]
fn a_readonly_user_finds_rollups_and_is_answered_from_them() {
    let db = rolled_up(3);
    let reader = db.source_as(User::READER);
    assert!(reader.health()["details"]["usableRollups"].as_u64() > Some(0));
    assert_eq!(total(&reader).run().assert_via(&["hourly"]).value(), 6);
    assert_eq!(total(&reader).alert().unwrap().assert_via(&["hourly"]).value(), 6);
}
