//! A query as a panel or an alert rule sends it.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    Answer, DataSource, Failure, bounds,
    clickhouse::merged,
    compare,
    grafana::{PLUGIN_ID, grafana, send},
    has_query_log, ms,
};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    TimeSeries = 0,
    Table = 1,
    Logs = 2,
    Trace = 3,
    Multi = 4,
}

/// Unless told otherwise: a table, this century as the range, an interval of a minute, and `acceleration: "always"`.
#[derive(Clone)]
pub(crate) struct Query<'a> {
    source: &'a DataSource,
    model: Value,
    range: (i64, i64),
    headers: Vec<(String, String)>,
    approximate: Vec<String>,
}

impl<'a> Query<'a> {
    pub(super) fn new(source: &'a DataSource, model: Value) -> Self {
        let defaults = json!({ "format": 1, "intervalMs": 60_000, "maxDataPoints": 1000, "acceleration": "always" });
        Self {
            source,
            model: merged(defaults, model),
            range: (ms("2000-01-01"), ms("2100-01-01")),
            headers: Vec::new(),
            approximate: Vec::new(),
        }
    }

    /// The same query, sent to another data source.
    pub(crate) fn through(self, source: &'a DataSource) -> Self {
        Self { source, ..self }
    }

    /// Times as [`ms`] takes them.
    pub(crate) fn range(self, from: &str, to: &str) -> Self {
        self.range_ms(ms(from), ms(to))
    }

    pub(crate) fn range_ms(self, from: i64, to: i64) -> Self {
        Self { range: (from, to), ..self }
    }

    pub(crate) fn format(self, format: Format) -> Self {
        self.set("format", format as u8)
    }

    pub(crate) fn interval(self, seconds: u64) -> Self {
        self.set("intervalMs", seconds * 1000)
    }

    pub(crate) fn acceleration(self, mode: &str) -> Self {
        self.set("acceleration", mode)
    }

    /// Any field of the query's JSON.
    pub(crate) fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.model[field] = value.into();
        self
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Lets [`Self::equals_raw`] accept, in these columns, what a sketch may answer: see [`bounds`].
    pub(crate) fn approximate(self, columns: &[&str]) -> Self {
        Self { approximate: columns.iter().map(ToString::to_string).collect(), ..self }
    }

    pub(crate) fn try_run(&self) -> Result<Answer, Failure> {
        // The embedded 24.8 runs one statement at a time, so another test's insert can outlast the plugin's patience.
        let held_up = |answer: &Answer| !has_query_log() && answer.indicator().to_string().contains("slow to list");
        let ask = || run_together(std::slice::from_ref(self)).remove(0);
        ask().and_then(|answer| if held_up(&answer) { ask() } else { Ok(answer) })
    }

    #[track_caller]
    pub(crate) fn run(&self) -> Answer {
        match self.try_run() {
            Ok(answer) => answer,
            Err(failure) => panic!("{}\nin: {}", failure.message, self.model),
        }
    }

    /// The message that it fails with.
    #[track_caller]
    pub(crate) fn error(&self) -> String {
        self.try_run().expect_err("the query should fail").message
    }

    /// Runs it as an alert rule's query: a frame per series or number, as expressions get them.
    pub(crate) fn alert(&self) -> Result<Answer, Failure> {
        let (from, to) = self.range;
        let body = json!({
            "now": Timestamp::from_millisecond(to).unwrap().to_string(),
            "condition": "A",
            "data": [{
                "refId": "A",
                "datasourceUid": self.source.uid,
                "relativeTimeRange": { "from": (to - from) / 1000, "to": 0 },
                "model": self.target("A"),
            }],
        });
        Answer::read(&self.post("/api/v1/eval", &body), "A")
    }

    /// Runs it, and asserts that raw gives the same frames: names, types, labels and rows.
    #[track_caller]
    pub(crate) fn equals_raw(&self) -> Answer {
        let answer = self.run();
        if let Err(difference) = self.compare_with_raw(&answer) {
            panic!("differs from raw: {difference}\nquery: {}\n{}", self.model, answer.explanation());
        }
        answer
    }

    /// Says how `answer` differs from raw's, if it does.
    #[track_caller]
    pub(crate) fn compare_with_raw(&self, answer: &Answer) -> Result<(), String> {
        let unaccelerated = self.clone().acceleration("off");
        let raw = unaccelerated.run();
        assert!(!raw.accelerated(), "the oracle was accelerated");
        if self.approximate.is_empty() {
            return compare::exactly(answer, &raw, bounds::is_ordered(raw.executed_sql()));
        }
        compare::within_bounds(answer, &raw, &self.approximate, |sql| {
            let query = unaccelerated.clone().set("editorType", "sql").set("rawSql", sql);
            query.set("builder", Value::Null).set("adhocFilters", json!([])).run()
        })
    }

    fn target(&self, ref_id: &str) -> Value {
        let identity = json!({ "refId": ref_id, "datasource": { "type": PLUGIN_ID, "uid": self.source.uid } });
        merged(self.model.clone(), identity)
    }

    fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let request = grafana(Method::POST, path).json(body);
        send(self.headers.iter().fold(request, |request, (name, value)| request.header(name, value)))
    }
}

/// Sends queries in one request, as `A`, `B` and so on, with the first one's range and headers.
pub(crate) fn run_together(queries: &[Query<'_>]) -> Vec<Result<Answer, Failure>> {
    let ref_ids: Vec<String> = ('A'..).take(queries.len()).map(String::from).collect();
    let targets: Vec<Value> = queries.iter().zip(&ref_ids).map(|(query, ref_id)| query.target(ref_id)).collect();
    let (from, to) = queries[0].range;
    let body = json!({ "from": from.to_string(), "to": to.to_string(), "queries": targets });
    let response = queries[0].post("/api/ds/query", &body);
    ref_ids.iter().map(|ref_id| Answer::read(&response, ref_id)).collect()
}
