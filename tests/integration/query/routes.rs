use super::{events, is};
use crate::support::*;

#[track_caller]
fn ok((status, body): (u16, Value)) -> Value {
    assert_eq!(status, 200, "{body}");
    body
}

#[track_caller]
fn ask(source: &DataSource, route: &str, mut body: Value) -> Value {
    body.as_object_mut().unwrap().entry("from").or_insert(json!(ms("2026-03-01 00:30")));
    body["to"] = json!(ms("2026-03-03 12:30"));
    ok(source.post(route, body))
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn accelerated(list: &Value, field: &str) -> Value {
    each(&list.as_array().unwrap().iter().filter(|item| item["accelerated"] == true).cloned().collect(), field)
}

#[test]
fn the_schema_marks_what_is_accelerated() {
    let db = events();
    db.sql("CREATE TABLE `a & b's` (x UInt8) ENGINE = Memory");
    let reader = db.source_as(User::READER);
    let databases = ok(reader.get("databases"));
    assert!(databases["default"] == db.name && databases["databases"].as_array().unwrap().contains(&json!(db.name)));

    let tables = &ok(reader.get("tables"))["tables"];
    assert_eq!(each(tables, "name"), json!(["ev", "a & b's", "hourly", "hourly_view"]));
    assert_eq!(
        (accelerated(tables, "rows"), each(tables, "rollup")),
        (json!([2160]), json!([false, false, true, true]))
    );
    assert_eq!(each(&ok(reader.get("columns?table=a+%26+b%27s"))["columns"], "kind"), json!(["number"]));

    let choices = ok(reader.get(&format!("columns?database={}&table=ev", db.name)));
    assert_eq!(choices["timeColumn"], "ts");
    assert_eq!(accelerated(&choices["columns"], "name"), json!(["ts", "day", "site", "status"]));
    assert_eq!(accelerated(&choices["steps"], "step"), json!(["1h", "6h", "1d", "1w", "1M"]));
    assert_eq!(choices["measures"].as_array().unwrap().len(), 7, "{choices}");
    for measure in choices["measures"].as_array().unwrap() {
        let mut measure = measure.clone();
        measure["percentile"] = json!(95);
        let builder = json!({ "table": "ev", "timeColumn": "ts", "step": "1h", "measures": [measure] });
        super::whole(db.query_json(json!({ "editorType": "builder", "builder": builder }))).run().assert_accelerated();
    }

    let rollups = &ok(reader.get("rollups?table=ev"))["rollups"];
    assert_eq!(each(rollups, "grainSeconds"), json!([3600]));
    assert_eq!(each(rollups, "dimensions"), json!([["site", "status", "day"]]));
    assert_eq!(ok(reader.get("macros"))["macros"][0]["name"], "$__timeFilter");
}

#[test]
fn a_bad_request_names_its_cause() {
    let db = events();
    for ((status, body), expected, naming) in [
        (db.get("nothing"), 404, "nothing"),
        (db.get("columns"), 400, "table"),
        (db.get("columns?table=nowhere"), 400, "nowhere"),
        (db.post("explain", json!({})), 400, "query"),
        (db.post("check", json!({ "query": { "rawSql": "$__nope" } })), 400, "$__nope"),
        (db.post("adhoc/values", json!({ "key": "sight" })), 400, "sight"),
    ] {
        assert!(status == expected && body["message"].as_str().unwrap().contains(naming), "{status} {body}");
    }
}

#[test]
fn no_route_writes() {
    let db = events();
    let truncate = "TRUNCATE TABLE ev";
    assert_eq!(db.post("check", json!({ "query": { "rawSql": truncate } })).0, 400);
    assert_eq!(db.post("adhoc/keys", json!({ "source": truncate })).0, 400);
    assert_eq!(db.sql("SELECT count() FROM ev").trim(), "2160");
}

#[test]
fn explain_and_check_take_the_panels_path() {
    let db = events();
    let sql = "SELECT sum(v) FROM ev WHERE $__timeFilter(ts)";
    let query = json!({ "query": { "rawSql": sql, "acceleration": "always", "adhocFilters": [is("site", "a")] } });
    let check = ask(&db, "check", query.clone());
    assert_eq!((&check["agrees"], check["largestDifference"].as_f64()), (&json!(true), Some(0.0)));
    let explained = ask(&db, "explain", query);
    assert!(explained["sql"].as_str().unwrap().contains("'a'"), "{explained}");
    assert_eq!(each(&explained["indicator"]["rollups"], "table"), json!([format!("{}.hourly", db.name)]));
}

#[test]
fn keys_come_from_the_dashboards_tables() {
    let db = events();
    db.sql("CREATE TABLE other (owner String) ENGINE = Memory");
    let keys = |source: &DataSource, body| ask(source, "adhoc/keys", body)["keys"].clone();
    let of_events = json!([
        "day",
        "site",
        "status",
        "ts",
        "path",
        "rating",
        "user",
        "v",
        "geo.city",
        "tags['http.method']",
        "tags['plan']"
    ]);
    let queries =
        json!([{ "rawSql": "$__columns(ts, site, count()) FROM ev" }, { "rawSql": "$__nope" }, { "builder": 1 }]);
    let found = keys(&db.source_as(User::READER), json!({ "queries": queries }));
    assert_eq!(
        (each(&found, "text"), accelerated(&found, "text")),
        (of_events.clone(), json!(["day", "site", "status"]))
    );
    assert_eq!(keys(&db, json!({})).as_array().unwrap().len(), 12);
    for (source, body, expected) in [
        (&db.source(json!({ "defaultTable": "other" })), json!({}), json!(["owner"])),
        (&db, json!({ "source": format!("{}.other", db.name), "queries": queries }), json!(["owner"])),
        (&db, json!({ "source": "SELECT path AS page FROM ev;" }), json!(["page"])),
        (&db, json!({ "source": "SELECT DISTINCT $__adhoc_column FROM ev" }), of_events),
    ] {
        assert_eq!(each(&keys(source, body), "text"), expected);
    }
}

#[test]
fn a_dimensions_values_are_read_from_its_rollup() {
    let db = events();
    let found =
        ask(&db.source_as(User::READER), "adhoc/values", json!({ "key": "ev.site", "filters": [is("site", "a")] }));
    let table = format!("{}.hourly", db.name);
    assert_eq!(found, json!({ "values": ["a", "b", "c"], "table": table, "accelerated": true, "truncated": false }));
    assert_eq!(ask(&db, "adhoc/values", json!({ "key": "status" }))["values"], json!(["99", "200", "404"]));
}

#[test]
fn other_values_are_bounded_by_time_and_rows() {
    let db = events();
    let reader = db.source_as(User::READER);
    for (body, expected) in [
        (json!({ "key": "path" }), json!(["/x", "/y"])),
        (json!({ "key": "path", "filters": [is("site", "c"), is("owner", "ann")] }), json!(["/y"])),
        (json!({ "key": "geo.city" }), json!(["Oslo", "Rome"])),
        (json!({ "key": "tags['plan']" }), json!(["free", "pro"])),
        (json!({ "key": "v", "from": ms("2026-03-03 12:27") }), json!(["1814", "1815"])),
        (json!({ "key": "page", "source": "SELECT path AS page FROM ev WHERE v = 1 -- one" }), json!(["/y"])),
        (json!({ "key": "user", "source": "SELECT DISTINCT $__adhoc_column FROM ev WHERE v < 2" }), json!(["0", "1"])),
    ] {
        let found = ask(&reader, "adhoc/values", body);
        assert_eq!(
            [&found["values"], &found["accelerated"], &found["truncated"]],
            [&expected, &json!(false), &json!(false)]
        );
    }
    let many = ask(&db, "adhoc/values", json!({ "key": "v" }));
    assert_eq!((many["values"].as_array().unwrap().len(), &many["truncated"]), (1000, &json!(true)));

    db.sql("CREATE VIEW endless AS SELECT number % 2 AS bit FROM system.numbers");
    let endless = ask(&reader, "adhoc/values", json!({ "table": "endless", "key": "bit" }));
    assert_eq!((&endless["values"], &endless["truncated"]), (&json!(["0", "1"]), &json!(true)));
}
