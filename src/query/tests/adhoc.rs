use serde_json::{Value, json};

use super::{WEEK, assert_refused, finish, sql};

fn filtered(text: &str, key: &str) -> Value {
    json!({ "rawSql": text, "adhocFilters": [{ "key": key, "operator": "=", "value": "a" }] })
}

#[track_caller]
fn condition(filters: Value) -> String {
    sql(json!({ "rawSql": "SELECT 1 FROM ev", "adhocFilters": filters })).replace("SELECT 1 FROM ev WHERE ", "")
}

#[test]
fn operators_and_types() {
    for (key, operator, value, expected) in [
        ("site", "=", r"l'eau\", r"ev.site = 'l\'eau\\'"),
        ("site", "!=", "007", "ev.site != '007'"),
        ("site", "=", "$__timeFilter($x)", "ev.site = '$__timeFilter($x)'"),
        ("site", "=~", r"^a\d", r"match(ev.site, '^a\\d')"),
        ("status", "!~", "^5", "NOT match(toString(ev.status), '^5')"),
        ("status", ">=", " 0500", "ev.status >= 500"),
        ("status", "IN", "200, 404", "ev.status IN (200, 404)"),
        ("site", "IN", r"('a,b', 'l\'eau')", r"ev.site IN ('a,b', 'l\'eau')"),
        ("site", "not  ilike", "a%", "ev.site NOT ILIKE 'a%'"),
        ("v", "<", "0.1", "ev.v < '0.1'"),
        ("v", "IS NULL", "", "ev.v IS NULL"),
        ("ok", "=", "True", "ev.ok = true"),
        ("ts", ">", "1740825015000", "ev.ts > toDateTime(1740825015)"),
        ("ts", ">", "2025-03-01T11:30:15+01:00", "ev.ts > toDateTime(1740825015)"),
        ("doc.a.b", ">", "5", "toFloat64OrNull(toString(ev.doc.a.b)) > 5"),
    ] {
        assert_eq!(condition(json!([{ "key": key, "operator": operator, "value": value }])), expected);
    }
    let several = json!([
        { "key": "site", "operator": "=|", "value": "a", "values": ["a", "b"] },
        { "key": "status", "operator": "!=|", "value": 200, "values": [200], "condition": "OR" },
        { "key": "path", "operator": "=", "value": null },
    ]);
    assert_eq!(condition(several), "(ev.site IN ('a', 'b') AND ev.status NOT IN (200) OR ev.path = '')");
}

#[test]
fn keys_in_every_saved_form() {
    for (key, expected) in [
        ("ev.site", "ev.site"),
        ("another_table.site", "ev.site"),
        ("geo.city", "ev.`geo.city`"),
        ("ev.geo.city", "ev.`geo.city`"),
        ("`geo.city`", "ev.`geo.city`"),
        ("tags['http.method']", "ev.tags['http.method']"),
        (r"ev.tags['it\'s']", r"ev.tags['it\'s']"),
        ("tags.http.method", "ev.tags['http.method']"),
        ("ev.tags.site", "ev.tags['site']"),
        ("tags.site", "ev.tags['site']"),
        ("arrayElement(tags, \"k\")", "ev.tags['k']"),
        ("codes.7", "ev.codes[7]"),
        ("doc['a.b']", "toString(ev.doc.a.b)"),
    ] {
        let written = condition(json!([{ "key": key, "operator": "=", "value": "1" }]));
        assert_eq!(written.split(" = ").next(), Some(expected));
    }
}

#[test]
fn each_select_that_reads_the_column_is_filtered() {
    for (text, expected) in [
        (
            "SELECT upper(site) AS site FROM db.ev WHERE ok OR v > 1 -- why\nLIMIT 1;",
            "SELECT upper(site) AS site FROM db.ev WHERE (ok OR v > 1) AND ev.site = 'a' -- why LIMIT 1;",
        ),
        ("SELECT 1 FROM ev e FINAL PREWHERE ok", "SELECT 1 FROM ev e FINAL PREWHERE ok WHERE e.site = 'a'"),
        (
            "SELECT * FROM (SELECT 1 FROM ev UNION ALL SELECT 2 FROM sites)",
            "SELECT * FROM (SELECT 1 FROM ev WHERE ev.site = 'a' UNION ALL SELECT 2 FROM sites WHERE sites.site = 'a' )",
        ),
        (
            "WITH ev AS (SELECT v FROM ev) SELECT v FROM ev",
            "WITH ev AS (SELECT v FROM ev WHERE ev.site = 'a' ) SELECT v FROM ev",
        ),
        (
            "SELECT 1 FROM ev LEFT JOIN sites USING site",
            "SELECT 1 FROM ev LEFT JOIN sites USING site WHERE ev.site = 'a'",
        ),
        (
            "SELECT v FROM ev AS e FINAL FULL JOIN sites USING site",
            "SELECT v FROM (SELECT site, v FROM ev AS e FINAL WHERE e.site = 'a') AS e FULL JOIN sites USING site",
        ),
        ("SHOW TABLES FROM ev", "SHOW TABLES FROM ev"),
    ] {
        assert_eq!(sql(filtered(text, "site")), expected);
    }
    assert_eq!(
        sql(filtered("SELECT 1 FROM ev LEFT JOIN sites USING site", "sites.site")),
        "SELECT 1 FROM ev LEFT JOIN (SELECT site FROM sites WHERE sites.site = 'a') AS sites USING site"
    );
}

#[test]
fn the_macro_chooses_the_tables_and_leaves_no_setting() {
    let select = "SELECT 1 FROM sites WHERE site IN (SELECT site FROM ev)";
    for (settings, left) in [
        ("SETTINGS $__adHocFilters('ev')", ""),
        ("settings $__adHocFilters(\"db.ev\", 'x'), a = 1", " settings a = 1"),
        ("SETTINGS a = 1, $__adHocFilters('ev')", " SETTINGS a = 1"),
    ] {
        let text = format!("{select} {settings}");
        assert_eq!(sql(json!({ "rawSql": text })), format!("{select}{left}"));
        let expected = select.replace("FROM ev", "FROM ev WHERE ev.site = 'a' ") + left;
        assert_eq!(sql(filtered(&text, "site")), expected);
    }
}

#[test]
fn sql_that_is_not_understood_is_filtered_by_the_server() {
    let select = "SELECT $$a$$ // a comment\nFROM ev";
    let setting = r"additional_table_filters = {'db.ev': 'site = \'a\''}";
    assert_eq!(sql(filtered(&format!("{select};"), "site")), format!("SELECT $$a$$ FROM ev SETTINGS {setting}"));
    assert!(sql(filtered(&format!("{select} SETTINGS a = 1"), "site")).ends_with(&format!("a = 1, {setting}")));
    assert_refused(filtered(&format!("{select} UNION ALL {select}"), "site"), "not understood");
}

#[test]
fn a_filter_that_fits_no_table_is_reported() {
    for key in ["owner", "1 = 1 OR site"] {
        let finished = finish(filtered("SELECT 1 FROM ev", key), WEEK).unwrap();
        assert_eq!((finished.sql.as_str(), finished.unmatched_keys), ("SELECT 1 FROM ev", vec![key.to_owned()]));
    }
}

#[test]
fn a_filter_that_cannot_hold_is_refused() {
    assert_refused(filtered("SELECT 1 FROM ev", "status"), "status needs a UInt16, but has \"a\"");
    let filters = json!([{ "key": "site", "operator": "= '' OR site =", "value": "a" }]);
    assert_refused(json!({ "rawSql": "SELECT 1 FROM ev", "adhocFilters": filters }), "operator that is not known");
}
