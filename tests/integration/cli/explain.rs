use super::*;

const BY_SITE: &str = "SELECT $__timeInterval(ts) AS time, count() FROM ${table} WHERE $__timeFilter(ts) AND site IN ($site) GROUP BY time";
const BY_VALUE: &str =
    "SELECT v, count() FROM ev WHERE $__timeFilter(ts) AND $__conditionalAll(site = '$any', $any) GROUP BY v";

fn filled() -> Database {
    let (table, rows) = RAW.split_once(";\n").unwrap();
    Database::with(&format!("{table};\n{HOURLY}{rows}"))
}

fn explain(db: &Database, file: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("dashboard.json");
    std::fs::write(&path, file).unwrap();
    rollhouse(db, &["explain", path.to_str().unwrap(), "--always", "--json"])
}

fn classic() -> Value {
    let source = json!({ "type": "grafana-clickhouse-datasource", "uid": "${DS_CLICKHOUSE}" });
    json!({
        "time": { "from": "2026-03-02T10:30:00.000Z", "to": "2026-03-08T00:00:00.000Z" },
        "templating": { "list": [
            { "type": "constant", "name": "table", "query": "ev" },
            { "type": "custom", "name": "site", "multi": true, "query": "0,1,2", "current": { "value": ["0", "1"] } },
            { "type": "query", "name": "any", "includeAll": true, "query": "SELECT DISTINCT site FROM ev", "current": {} },
        ] },
        "panels": [
            { "title": "Sites", "interval": "1h", "datasource": source, "targets": [{ "refId": "A", "rawSql": BY_SITE }] },
            { "title": "Values", "datasource": source, "targets": [{ "refId": "A", "rawSql": BY_VALUE }] },
            { "title": "Postgres", "targets": [{ "datasource": { "type": "postgres" }, "rawSql": "SELECT 1" }] },
        ],
    })
}

fn newer() -> Value {
    let panel = |id, title, sql, interval: Value| {
        let query =
            json!({ "kind": "DataQuery", "group": "rollhouse-clickhouse-datasource", "spec": { "rawSql": sql } });
        let queries = json!([{ "kind": "PanelQuery", "spec": { "refId": "A", "hidden": false, "query": query } }]);
        let data =
            json!({ "kind": "QueryGroup", "spec": { "queries": queries, "queryOptions": { "interval": interval } } });
        json!({ "kind": "Panel", "spec": { "id": id, "title": title, "data": data } })
    };
    let variables = classic()["templating"]["list"].as_array().unwrap().clone();
    let kinds = ["ConstantVariable", "CustomVariable", "QueryVariable"];
    let variable = |(kind, mut spec): (&str, Value)| {
        spec.as_object_mut().unwrap().remove("type");
        json!({ "kind": kind, "spec": spec })
    };
    json!({
        "elements": { "panel-2": panel(2, "Sites", BY_SITE, json!("1h")), "panel-10": panel(10, "Values", BY_VALUE, Value::Null) },
        "timeSettings": classic()["time"],
        "variables": kinds.into_iter().zip(variables).map(variable).collect::<Value>(),
    })
}

#[test]
fn a_dashboard_gives_the_same_plans_however_it_was_exported() {
    let db = filled();
    let plans = explain(&db, classic().to_string()).exits(0).json();
    assert_eq!(plans.as_array().unwrap().len(), 2);
    assert_eq!((&plans[0]["query"], &plans[0]["indicator"]["accelerated"]), (&json!("Sites"), &json!(true)));
    assert!(plans[0]["sql"].as_str().unwrap().contains("IN ('0', '1')"));
    assert_eq!(plans[1]["indicator"]["reason"]["code"], "missing_dimension");

    let mut shared = classic();
    shared["__inputs"] = json!([{ "name": "DS_CLICKHOUSE", "type": "datasource" }, { "name": "VAR_TABLE", "type": "constant", "value": "ev" }]);
    shared["templating"]["list"][0]["query"] = json!("${VAR_TABLE}");
    shared["__elements"] = json!({ "x": { "uid": "x", "model": shared["panels"][1] } });
    shared["panels"][1] = json!({ "libraryPanel": { "uid": "x", "name": "Values" } });
    let mut collapsed = classic();
    collapsed["panels"] = json!([{ "type": "row", "collapsed": true, "panels": classic()["panels"] }]);
    for file in [
        shared.to_string(),
        collapsed.to_string(),
        json!({ "meta": { "slug": "sites" }, "dashboard": classic() }).to_string(),
        newer().to_string(),
        json!({ "apiVersion": "dashboard.grafana.app/v2beta1", "kind": "Dashboard", "spec": newer() }).to_string(),
        format!("\u{feff}{:#}", classic()).replace('\n', "\r\n"),
    ] {
        assert_eq!(explain(&db, &file).exits(0).json(), plans, "{file}");
    }
}

#[test]
fn any_other_file_gets_its_cause() {
    let db = Database::new();
    let whole = classic().to_string();
    for (file, cause) in [
        (&b""[..], "is empty"),
        (&whole.as_bytes()[..100], "not valid JSON"),
        (b"[{\"panels\": []}]", "a list"),
        (b"{\"message\": \"Dashboard not found\"}", "Dashboard not found"),
        (b"{\"groups\": []}", "not a dashboard"),
        (b"{\"panels\": [{\"targets\": [{\"expr\": \"up\"}]}]}", "no panel with a ClickHouse query"),
        (b"<!DOCTYPE html>", "web page"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
    ] {
        explain(&db, file).exits(1).says("dashboard.json").says(cause);
    }
    rollhouse(&db, &["explain", "missing.json"]).exits(1).says("missing.json: It cannot be read");
}

#[test]
fn sql_gets_a_plan_or_a_reason() {
    let db = filled();
    let run = |sql, more: &[&str]| {
        rollhouse(&db, &[&["explain", sql, "--from", "2026-03-02 10:30", "--to", "2026-03-08"], more].concat())
    };
    let count = "SELECT count() FROM ev WHERE $__timeFilter(ts) AND site = '$site'";
    run(count, &["--var", "site=1", "--always"])
        .exits(0)
        .says(&format!("2026-03-02T11:00:00Z to 2026-03-08T00:00:00Z  {}.hourly", db.name));
    run(count, &["--var", "site=1"]).exits(0).says("raw (costlier)");
    run("SELECT count() FROM evv", &[]).exits(UNFINISHED).says("evv");
}
