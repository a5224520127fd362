//! The planner in this process, for long runs: two statements a query, in place of four and the host's work.

use std::time::Duration;

use itertools::Itertools;
use rollhouse::clickhouse::{Client, Connection, Statement};
use rollhouse::engine::{Engine, Options, prepare::prepare};
use rollhouse::query::{Acceleration, Window};
use rollhouse::sql::types::Type;
use tokio::runtime::{Builder, Runtime};

use super::judge::{Outcome, Panel};
use super::world::{FRUGAL, options};
use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(3600);

pub(super) struct Direct {
    engine: Engine,
    runtime: Runtime,
}

impl Direct {
    pub(super) fn new(database: &str) -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        // In local time, the hour that a change of clocks repeats would pass for one group.
        let settings =
            FRUGAL.iter().chain(&[("output_format_json_quote_denormals", "1"), ("date_time_output_format", "iso")]);
        let connection = Connection {
            database: database.into(),
            settings: settings.map(|(name, value)| (name.to_string(), value.to_string())).collect(),
            query_timeout: PATIENCE,
            ..Connection::new(clickhouse_url().parse().unwrap())
        };
        let _inside = runtime.enter();
        let engine = Engine::new(Client::new(connection).unwrap(), Options::try_from(options()).unwrap());
        Self { engine, runtime }
    }

    /// The planned SQL's answer and raw's. Where they are the same text, they have no fields.
    pub(super) fn pair(&self, panel: Panel, text: &str, ordered: bool) -> [Outcome; 2] {
        let query = rollhouse::query::Query::from_json(json!({ "rawSql": text }).to_string().as_bytes()).unwrap();
        let window = Window { from_ms: panel.range.0, to_ms: panel.range.1, interval_ms: panel.interval as i64 * 1000 };
        let sql = self.runtime.block_on(prepare(&self.engine, &query, window)).unwrap().sql;
        let (planned, indicator) =
            self.runtime.block_on(self.engine.explain_within(&sql, Acceleration::Always, PATIENCE));
        let metas =
            [json!({ "custom": indicator, "executedQueryString": planned }), json!({ "executedQueryString": sql })];
        if planned == sql {
            return metas.map(|meta| Ok(answer(meta, &[])));
        }
        let [ours, raw] = [&planned, &sql].map(|sql| self.lines(sql, ordered));
        let [own_meta, raw_meta] = metas;
        match (ours, raw) {
            (Ok(ours), Ok(raw)) if ours[1..] == raw[1..] => [Ok(answer(own_meta, &[])), Ok(answer(raw_meta, &[]))],
            // The plugin takes the names from raw's description.
            (Ok(ours), Ok(raw)) => {
                [Ok(answer(own_meta, &[&raw[..1], &ours[1..]].concat())), Ok(answer(raw_meta, &raw))]
            }
            (ours, raw) => [
                ours.map(|_| answer(own_meta, &[])).map_err(|error| format!("{error} in {planned}")),
                raw.map(|_| answer(raw_meta, &[])),
            ],
        }
    }

    pub(super) fn raw(&self, sql: &str) -> Answer {
        answer(Value::Null, &self.lines(sql, false).unwrap())
    }

    /// The names, the types and each row.
    fn lines(&self, sql: &str, ordered: bool) -> Result<Vec<String>, String> {
        let reply = self.engine.client().bytes(Statement::new(sql), "JSONCompactEachRowWithNamesAndTypes");
        let body = self.runtime.block_on(reply).map_err(|error| error.message)?;
        let mut lines =
            String::from_utf8_lossy(&body).lines().filter(|line| !line.is_empty()).map(String::from).collect_vec();
        if !ordered {
            lines[2..].sort_unstable();
        }
        Ok(lines)
    }
}

fn answer(meta: Value, lines: &[String]) -> Answer {
    let rows: Vec<Vec<Value>> = lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let field = |(column, name): (usize, &Value)| {
        let data_type = Type::parse(rows[1][column].as_str().unwrap());
        let data_type = data_type.base().logical().nullable_if(data_type.is_nullable()).to_string();
        let kind = match &data_type {
            own if own.contains("Float32") => "float32",
            own if own.contains("Float64") => "float64",
            _ => "exact",
        };
        Field {
            name: name.as_str().unwrap().into(),
            kind: kind.into(),
            labels: [("type".into(), data_type)].into(),
            values: rows[2..].iter().map(|row| row[column].clone()).collect(),
            nanos: Vec::new(),
        }
    };
    let fields = rows.first().into_iter().flatten().enumerate().map(field).collect();
    Answer { frames: vec![Frame { name: String::new(), meta, fields }] }
}
