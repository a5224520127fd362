//! An exported dashboard, and the queries that Grafana would send for it. Nothing here does I/O.

mod file;
pub mod time;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::query::{Query, Window};

/// About the width of a panel in pixels, which is what Grafana takes where none is set.
const DEFAULT_POINTS: i64 = 1000;
/// Stands for a value that only a running Grafana could look up. It is valid as a number and as text.
const SOME_VALUE: &str = "0";

#[derive(Debug, Clone)]
pub struct Dashboard {
    range: (String, String),
    zone: String,
    panels: Vec<Panel>,
    variables: Vec<Variable>,
    /// The library panels whose queries are not in the file.
    pub unexported: Vec<String>,
}

#[derive(Debug, Clone, Default)]
struct Panel {
    title: String,
    targets: Vec<Value>,
    min_interval: Option<String>,
    max_points: Option<i64>,
    /// Its own relative time, such as `24h`.
    last: Option<String>,
}

#[derive(Debug, Clone, Default)]
struct Variable {
    name: String,
    selected: Vec<String>,
    all: bool,
    options: Vec<String>,
    multi: bool,
    all_value: Option<String>,
    /// Of an ad hoc variable.
    filters: Vec<Value>,
}

/// What a viewer changes of a dashboard as it was saved.
#[derive(Debug, Clone, Default)]
pub struct View {
    pub from: Option<String>,
    pub to: Option<String>,
    pub interval_ms: Option<i64>,
    /// A name may come several times, with one value each.
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, Clone)]
pub struct PanelQuery {
    pub label: String,
    pub query: Result<Query>,
    pub window: Window,
}

impl Dashboard {
    pub fn read(json: &str) -> Result<Self> {
        let dashboard = file::read(json)?;
        if dashboard.panels.iter().all(|panel| panel.targets.is_empty()) {
            let hint = if dashboard.unexported.is_empty() {
                ""
            } else {
                " Library panels are exported only when it is shared externally."
            };
            return Err(Error::input(format!("The dashboard has no panel with a ClickHouse query in rawSql.{hint}")));
        }
        Ok(dashboard)
    }

    /// One panel over the last day.
    pub fn of_sql(title: &str, sql: &str) -> Self {
        let panel = Panel { title: title.to_owned(), targets: vec![json!({ "rawSql": sql })], ..Panel::default() };
        let (zone, variables, unexported) = Default::default();
        Self { range: ("now-24h".to_owned(), "now".to_owned()), zone, panels: vec![panel], variables, unexported }
    }

    /// For each variable that is at All, the view in which one value of it is chosen.
    pub fn narrowed_views(&self, view: &View) -> Vec<View> {
        let open =
            self.variables.iter().filter(|own| own.all && view.variables.iter().all(|(name, _)| *name != own.name));
        let narrowed = |own: &Variable| {
            let value = own.options.first().map_or(SOME_VALUE, String::as_str).to_owned();
            View { variables: [view.variables.clone(), vec![(own.name.clone(), value)]].concat(), ..view.clone() }
        };
        open.map(narrowed).collect()
    }

    pub fn queries(&self, view: &View) -> Result<Vec<PanelQuery>> {
        let now = time::now_in(&self.zone);
        let from = time::instant(view.from.as_ref().unwrap_or(&self.range.0), &now, false)?;
        let to = time::instant(view.to.as_ref().unwrap_or(&self.range.1), &now, true)?;
        if from > to {
            return Err(Error::input(format!("The range begins at {from:.0}, after its end at {to:.0}.")));
        }
        let variables = self.values(view, to.as_millisecond() - from.as_millisecond());
        let filters = self.variables.iter().flat_map(|own| &own.filters).collect_vec();
        let mut queries = Vec::new();
        for panel in &self.panels {
            let last = panel.last.as_ref().filter(|_| view.from.is_none() && self.range.1.starts_with("now"));
            let last = last.map(|last| if last.starts_with("now") { last.clone() } else { format!("now-{last}") });
            let from = last.and_then(|last| time::instant(&last, &now, false).ok()).unwrap_or(from);
            let window = panel.window(from, to, view, &variables);
            for target in &panel.targets {
                let mut target = target.clone();
                target["variables"] = variables.clone().into();
                if !filters.is_empty() {
                    target.as_object_mut().map(|fields| fields.remove("adHocFilters"));
                    target["adhocFilters"] = json!(filters);
                }
                target["meta"] = json!({ "timezone": self.zone });
                let label = match target["refId"].as_str().filter(|_| panel.targets.len() > 1) {
                    Some(id) => format!("{} ({id})", panel.title),
                    None => panel.title.clone(),
                };
                queries.push(PanelQuery { label, query: Query::from_json(target.to_string().as_bytes()), window });
            }
        }
        Ok(queries)
    }

    /// The variables as the frontend sends them.
    fn values(&self, view: &View, range_ms: i64) -> Map<String, Value> {
        let mut variables = self.variables.clone();
        for (name, selected) in view.variables.iter().cloned().into_group_map() {
            let saved = variables.iter().find(|own| own.name == name).cloned().unwrap_or_default();
            variables.push(Variable { name, all: selected == ["$__all"], selected, ..saved });
        }
        variables.iter().flat_map(|variable| variable.entries(range_ms)).collect()
    }
}

impl Panel {
    fn window(&self, from: Timestamp, to: Timestamp, view: &View, variables: &Map<String, Value>) -> Window {
        let (from_ms, to_ms) = (from.as_millisecond(), to.as_millisecond());
        let least = self.min_interval.as_deref().and_then(|text| {
            let variable = variables.get(text.trim_matches(['$', '{', '}'])).and_then(|own| own["value"].as_str());
            time::length_ms(variable.unwrap_or(text))
        });
        let step = time::step_ms(to_ms - from_ms, self.max_points.unwrap_or(DEFAULT_POINTS));
        Window { from_ms, to_ms, interval_ms: view.interval_ms.unwrap_or(step.max(least.unwrap_or(0))) }
    }
}

impl Variable {
    /// Its value, and its text in each format that a query may ask for.
    fn entries(&self, range_ms: i64) -> Vec<(String, Value)> {
        let mut values = match (&self.all_value, self.selected.as_slice()) {
            (Some(custom), _) if self.all => vec![custom.clone()],
            _ if self.all => self.options.clone(),
            (_, [auto]) if auto.starts_with("$__auto") => vec![format!("{}s", time::step_ms(range_ms, 30) / 1000)],
            (_, []) => self.options.iter().take(1).cloned().collect(),
            (_, selected) => selected.to_vec(),
        };
        if values.is_empty() {
            values.push(SOME_VALUE.to_owned());
        }
        let is_list = values.len() > 1 || self.multi && !(self.all && self.all_value.is_some());
        let value = if is_list { json!(values) } else { json!(values[0]) };
        let formats = [
            ("raw", values.join(",")),
            ("csv", values.join(",")),
            ("text", values.join(" + ")),
            ("pipe", values.join("|")),
            ("regex", format!("({})", values.join("|"))),
            ("doublequote", values.iter().map(|value| json!(value)).join(",")),
            ("json", value.to_string()),
        ];
        let formatted = formats.map(|(format, text)| (format!("{}:{format}", self.name), json!({ "value": text })));
        [(self.name.clone(), json!({ "value": value, "all": self.all }))].into_iter().chain(formatted).collect()
    }
}
