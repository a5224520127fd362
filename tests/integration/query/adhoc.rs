use super::{events, is, whole};
use crate::support::*;

const COUNT: &str = "SELECT count() FROM ev WHERE $__timeFilter(ts)";

fn filtered<'a>(source: &'a DataSource, sql: &str, filter: Value) -> Query<'a> {
    whole(source.query(sql)).set("adhocFilters", json!([filter]))
}

#[test]
fn a_filter_on_a_dimension_stays_accelerated_also_for_a_reader() {
    let db = events();
    let reader = db.source_as(User::READER);
    for (filter, count) in [
        (is("site", "a"), 1080),
        (is("ev.site", "b"), 720),
        (json!({ "key": "site", "operator": "=|", "value": "a", "values": ["a", "c"] }), 1440),
        (json!({ "key": "site", "operator": "!=|", "value": "a", "values": ["a", "c"] }), 720),
        (json!({ "key": "status", "operator": ">", "value": "100" }), 1728),
        (json!({ "key": "status", "operator": "!~", "value": "^[24]0" }), 432),
    ] {
        assert_eq!(filtered(&reader, COUNT, filter).equals_raw().assert_via(&["hourly"]).value(), count);
    }
}

#[test]
fn any_other_column_is_filtered_on_raw() {
    let db = events();
    for (filter, count) in [
        (is("path", "/x"), 1080),
        (is("path", "' OR ''='"), 0),
        (is("geo.city", "Oslo"), 540),
        (is("ev.geo.city", "Oslo"), 540),
        (is("tags['plan']", "pro"), 720),
        (is("ev.tags.http.method", "GET"), 2160),
        (is("v", "7"), 1),
        (json!({ "key": "geo.city", "operator": "IS NULL" }), 1080),
    ] {
        assert_eq!(filtered(&db, COUNT, filter).run().assert_raw("missing_dimension").value(), count);
    }
}

#[test]
fn values_take_their_columns_type() {
    let db = Database::with(
        "CREATE TABLE t (
            n UInt8, f Float32, d Decimal(38, 8), wide UInt128, big UInt64, ok Bool, e Enum8('x' = 1, 'y' = 2), id UUID,
            ip IPv4, code FixedString(3), day Date, at DateTime64(3, 'UTC'), pair Tuple(a String, b UInt8),
            by_code Map(UInt16, Int8), list Array(String)
         ) ENGINE = MergeTree ORDER BY n;
         INSERT INTO t (n) VALUES (0);
         INSERT INTO t VALUES (1, 0.1, '12345678901234567890.00000001', '18446744073709551617', 18446744073709551615, true,
            'y', '61f0c404-5cb3-11e7-907b-a6006ad3dba0', '10.0.0.1', 'NO', '2026-03-01', '2026-03-01 10:00:00.250',
            ('p', 2), {404: -1}, ['a'])",
    );
    let at = ms("2026-03-01 10:00:00.250").to_string();
    for (key, value) in [
        ("f", "0.1"),
        ("d", "12345678901234567890.00000001"),
        ("wide", "18446744073709551617"),
        ("big", "18446744073709551615"),
        ("ok", "true"),
        ("e", "y"),
        ("id", "61f0c404-5cb3-11e7-907b-a6006ad3dba0"),
        ("ip", "10.0.0.1"),
        ("code", "NO"),
        ("day", "2026-03-01"),
        ("at", "2026-03-01 10:00:00.250"),
        ("at", &at),
        ("pair.b", "2"),
        ("by_code['404']", "-1"),
        ("list", "['a']"),
    ] {
        for operator in ["=", "=|"] {
            let filter = json!({ "key": key, "operator": operator, "value": value, "values": [value] });
            assert_eq!(filtered(&db, "SELECT n FROM t", filter).run().rows(), json!([[1]]), "{key} {operator} {value}");
        }
    }
}

#[test]
fn a_json_path_is_a_key() {
    if !is_at_least(25, 3) {
        return;
    }
    let db = Database::with(
        r#"CREATE TABLE t (n UInt8, doc JSON) ENGINE = MergeTree ORDER BY n;
           INSERT INTO t VALUES (1, '{"user": {"age": 9}}'), (2, '{"user": {"age": 10}}'), (3, '{}')"#,
    );
    for (operator, rows) in [("=", json!([[1]])), (">", json!([[2]]))] {
        let filter = json!({ "key": "t.doc.user.age", "operator": operator, "value": "9" });
        assert_eq!(filtered(&db, "SELECT n FROM t", filter).run().rows(), rows);
    }
}

#[test]
fn an_alias_does_not_capture_a_filter() {
    let db = events();
    let sql = "SELECT upper(site) AS site, count() FROM ev WHERE $__timeFilter(ts) GROUP BY site";
    assert_eq!(filtered(&db, sql, is("site", "c")).equals_raw().assert_via(&["hourly"]).rows(), json!([["C", 360]]));
    assert_eq!(filtered(&db, "WITH 'x' AS site SELECT count() FROM ev", is("site", "c")).equals_raw().value(), 360);
    assert_eq!(filtered(&db, "SELECT sum(v) AS v FROM ev", is("v", "7")).equals_raw().value(), 7);
}

/// The official plugin filters with `additional_table_filters`, so the server's handling of that is the oracle.
#[test]
fn every_shape_of_query_gives_what_the_official_plugins_setting_gives() {
    let db = events();
    db.sql(
        "CREATE TABLE owners (name String, owner String, loud String ALIAS upper(owner)) ENGINE = ReplacingMergeTree ORDER BY name;
         INSERT INTO owners VALUES ('a', 'ann'), ('b', 'bo'), ('z', 'zoe');
         CREATE VIEW seen AS SELECT site, v FROM ev",
    );
    let joined =
        |from: &str| format!("SELECT loud, site, count() FROM {from} ON site = name GROUP BY ALL ORDER BY ALL");
    for (sql, table, column, value) in [
        ("SELECT count() FROM ev WHERE path = '/x' OR status = 99".into(), "ev", "site", "b"),
        ("SELECT count() FROM ev AS e PREWHERE path = '/x'".into(), "ev", "site", "b"),
        ("SELECT max(n) FROM (SELECT count() AS n FROM ev GROUP BY site)".into(), "ev", "site", "b"),
        ("WITH per AS (SELECT count() AS n FROM ev) SELECT n FROM per".into(), "ev", "site", "b"),
        ("WITH ev AS (SELECT count() AS n FROM ev) SELECT n FROM ev".into(), "ev", "site", "b"),
        ("SELECT sum(n) FROM (SELECT count() AS n FROM ev UNION ALL SELECT count() FROM ev)".into(), "ev", "site", "b"),
        ("SELECT count() FROM ev ARRAY JOIN mapKeys(tags) AS k".into(), "ev", "site", "b"),
        ("SELECT count() FROM ev WHERE trim(BOTH '/' FROM path) = 'x' // why\n".into(), "ev", "site", "b"),
        (joined("ev LEFT JOIN owners"), "ev", "site", "b"),
        (joined("ev LEFT JOIN owners AS o FINAL"), "owners", "owner", "bo"),
        (joined("ev RIGHT JOIN owners"), "ev", "site", "b"),
        (joined("owners o FULL JOIN ev"), "ev", "day", "2026-03-02"),
    ] {
        let setting =
            format!(r"SETTINGS additional_table_filters = {{'{}.{table}': '{column} = \'{value}\''}}", db.name);
        let expected = db.query(&format!("{sql} {setting}")).acceleration("off").run().rows();
        assert_ne!(db.query(&sql).run().rows(), expected, "the filter changes nothing in {sql}");
        assert_eq!(filtered(&db, &sql, is(column, value)).run().rows(), expected, "{sql}");
    }
    for from in ["seen", "merge(currentDatabase(), '^ev$')", "merge(currentDatabase(), '^ev$') AS m"] {
        assert_eq!(filtered(&db, &format!("SELECT count() FROM {from}"), is("site", "b")).run().value(), 720, "{from}");
    }
}

#[test]
fn the_macro_limits_filters_to_its_tables() {
    let db = events();
    db.sql("CREATE VIEW other AS SELECT 'a' AS site");
    let sql =
        "SELECT count(), (SELECT count() FROM other) FROM ev WHERE $__timeFilter(ts) SETTINGS $__adHocFilters('ev')";
    assert_eq!(filtered(&db.source_as(User::READER), sql, is("site", "b")).run().rows(), json!([[720, 1]]));
    assert_eq!(whole(db.query(sql)).run().rows(), json!([[2160, 1]]));
}

#[test]
fn a_filter_that_fits_no_table_is_a_warning() {
    let db = events();
    let answer = filtered(&db, COUNT, is("owner", "ann")).run();
    assert_eq!(answer.value(), 2160);
    assert!(answer.notices().iter().any(|text| text.contains("owner was not applied")), "{:?}", answer.notices());
    assert_eq!(filtered(&db, "WITH 3 AS n SELECT count() FROM numbers(n)", is("site", "a")).run().value(), 3);
    assert!(filtered(&db, "SELECT 1 FROM nowhere", is("site", "a")).error().contains("nowhere"));
}
