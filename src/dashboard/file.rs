//! Finding the panels, variables and range in a dashboard's JSON, however it was exported.

use serde_json::{Map, Value, json};

use super::{Dashboard, Panel, Variable};
use crate::error::{Error, Result};

pub(super) fn read(text: &str) -> Result<Dashboard> {
    let mut json: Value =
        serde_json::from_str(text).map_err(|error| Error::input(format!("It is not valid JSON: {error}.")))?;
    fill_in_inputs(&mut json);
    // The HTTP API wraps a dashboard in one way, and the Kubernetes-style API in another.
    let root = [&json["dashboard"], &json["spec"], &json].into_iter().find(|root| root.is_object()).unwrap_or(&json);
    let (mut panels, time, zone, variables);
    if let Some(elements) = root["elements"].as_object() {
        panels = elements.values().map(|element| newer_panel(&element["spec"])).collect::<Vec<_>>();
        panels.sort_by_key(|panel| panel["id"].as_i64());
        (time, zone) = (&root["timeSettings"], &root["timeSettings"]["timezone"]);
        variables =
            list(&root["variables"]).map(|own| variable(&own["spec"], own["kind"] == "AdhocVariable")).collect();
    } else if root["panels"].is_array() || root["rows"].is_array() {
        // A collapsed row holds its panels, as every row once did.
        let top = list(&root["panels"]).chain(list(&root["rows"]));
        let all = top.flat_map(|panel| [panel].into_iter().chain(list(&panel["panels"])));
        panels = all.map(|panel| with_library_model(panel, root)).collect();
        (time, zone) = (&root["time"], &root["timezone"]);
        variables = list(&root["templating"]["list"]).map(|own| variable(own, own["type"] == "adhoc")).collect();
    } else {
        return Err(Error::input(match (&json, json["message"].as_str()) {
            (Value::Array(_), _) => {
                "It is a list, not one dashboard. Export each dashboard to a file of its own.".to_owned()
            }
            (_, Some(message)) => format!("It is not a dashboard but a reply of Grafana's: {message}"),
            _ => "It is JSON, but not a dashboard: it has no \"panels\" and no \"elements\".".to_owned(),
        }));
    }
    let end = |name: &str, default: &str| text_of(&time[name]).unwrap_or_else(|| default.to_owned());
    let unexported = panels.iter().filter(|panel| panel["libraryPanel"].is_object() && panel["targets"].is_null());
    Ok(Dashboard {
        range: (end("from", "now-6h"), end("to", "now")),
        zone: text_of(zone).unwrap_or_default(),
        unexported: unexported.map(|panel| text_of(&panel["libraryPanel"]["name"]).unwrap_or_default()).collect(),
        panels: panels.iter().map(panel).collect(),
        variables,
    })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A dashboard that is shared externally has `${NAME}` for each data source and constant.
fn fill_in_inputs(json: &mut Value) {
    fn fill_in(value: &mut Value, inputs: &Map<String, Value>) {
        match value {
            Value::String(text) => *value = inputs.get(text).cloned().unwrap_or_else(|| value.take()),
            Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, inputs)),
            Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, inputs)),
            _ => {}
        }
    }
    let constants =
        list(&json["__inputs"]).chain(list(&json["dashboard"]["__inputs"])).filter(|input| input["type"] == "constant");
    let inputs = constants
        .filter_map(|input| Some((format!("${{{}}}", input["name"].as_str()?), input["value"].clone())))
        .collect();
    fill_in(json, &inputs);
}

fn with_library_model(panel: &Value, root: &Value) -> Value {
    let uid = &panel["libraryPanel"]["uid"];
    let mut elements =
        root["__elements"].as_object().into_iter().flat_map(Map::values).chain(list(&root["__elements"]));
    elements
        .find(|element| uid.is_string() && element["uid"] == *uid)
        .map_or(panel, |element| &element["model"])
        .clone()
}

/// A panel of schema v2, in the classic shape.
fn newer_panel(spec: &Value) -> Value {
    let (data, options) = (&spec["data"]["spec"], &spec["data"]["spec"]["queryOptions"]);
    let target = |query: &Value| {
        let (outer, inner) = (&query["spec"], &query["spec"]["query"]);
        let mut target = inner["spec"].as_object().cloned().unwrap_or_default();
        let plugin = if inner["group"].is_string() { &inner["group"] } else { &inner["kind"] };
        let own = [
            ("refId", outer["refId"].clone()),
            ("hide", outer["hidden"].clone()),
            ("datasource", json!({ "type": plugin })),
        ];
        target.extend(own.map(|(key, value)| (key.to_owned(), value)));
        target
    };
    json!({
        "id": spec["id"], "title": spec["title"], "libraryPanel": spec["libraryPanel"],
        "targets": data["queries"].as_array().map(|queries| queries.iter().map(target).collect::<Vec<_>>()),
        "interval": options["interval"], "maxDataPoints": options["maxDataPoints"], "timeFrom": options["timeFrom"],
    })
}

fn panel(panel: &Value) -> Panel {
    // Other SQL data sources save `rawSql` too. One that is only named could be any, so it is tried.
    let is_ours = |target: &&Value| {
        let plugin = target["datasource"]["type"].as_str().or(panel["datasource"]["type"].as_str());
        let has_query =
            target["rawSql"].as_str().is_some_and(|sql| !sql.trim().is_empty()) || target["builder"].is_object();
        has_query
            && plugin
                .is_none_or(|plugin| plugin.contains("clickhouse") || plugin.starts_with('$') || plugin == "datasource")
    };
    // A hidden query still runs if an expression uses it.
    let has_expression = list(&panel["targets"]).any(|target| target["datasource"]["type"] == "__expr__");
    let number = |value| text_of(value).and_then(|text| text.parse::<i64>().ok());
    Panel {
        title: text_of(&panel["title"])
            .unwrap_or_else(|| format!("Panel {}", text_of(&panel["id"]).unwrap_or_default())),
        targets: list(&panel["targets"])
            .filter(is_ours)
            .filter(|target| has_expression || target["hide"] != true)
            .cloned()
            .collect(),
        min_interval: text_of(&panel["interval"]),
        max_points: number(&panel["maxDataPoints"]),
        last: text_of(&panel["timeFrom"]),
    }
}

fn variable(saved: &Value, is_ad_hoc: bool) -> Variable {
    let texts = |value: &Value| list(value).chain([value]).filter_map(text_of).collect::<Vec<_>>();
    let mut options: Vec<String> = list(&saved["options"]).filter_map(|option| text_of(&option["value"])).collect();
    let is_query = saved["type"] == "query" || saved["refresh"].is_string() && saved["auto"].is_null();
    if let Some(listed) = saved["query"].as_str().filter(|_| options.is_empty() && !is_query) {
        let is_list = saved["type"] != "constant" && saved["type"] != "textbox";
        let items = listed.split(|c| is_list && c == ',');
        options = items.map(|item| item.rsplit(" : ").next().unwrap_or(item).trim().to_owned()).collect();
    }
    options.retain(|option| !option.starts_with("$__"));
    let selected = texts(&saved["current"]["value"]);
    Variable {
        name: text_of(&saved["name"]).unwrap_or_default(),
        all: selected.iter().any(|value| value == "$__all") || selected.is_empty() && saved["includeAll"] == true,
        selected,
        options,
        multi: saved["multi"] == true || saved["includeAll"] == true,
        all_value: text_of(&saved["allValue"]),
        filters: list(&saved["filters"]).filter(|_| is_ad_hoc).cloned().collect(),
    }
}
