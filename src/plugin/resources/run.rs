//! The routes that take a query.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::clickhouse::Origin;
use crate::engine::prepare::{self, Prepared};
use crate::engine::{Engine, Request};
use crate::error::Result;
use crate::query::{Query, Window};

/// The most rows that a check against raw compares.
const CHECKED_ROWS: usize = 1_000_000;
const DAY_MS: i64 = 86_400_000;

/// In milliseconds, which a browser may send with a fraction.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Range {
    from: Option<f64>,
    to: Option<f64>,
    interval_ms: Option<f64>,
}

impl Range {
    /// The last day, where nothing else is given.
    pub(super) fn window(&self) -> Window {
        let to_ms = self.to.map_or_else(|| jiff::Timestamp::now().as_millisecond(), |to| to as i64);
        let from_ms = self.from.map_or(to_ms.saturating_sub(DAY_MS), |from| from as i64);
        Window { from_ms, to_ms, interval_ms: self.interval_ms.unwrap_or_default() as i64 }
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Run {
    query: Query,
    #[serde(flatten)]
    range: Range,
}

impl Run {
    pub(super) async fn prepare(&self, engine: &Engine) -> Result<Prepared> {
        prepare::prepare(engine, &self.query, self.range.window()).await
    }
}

pub(super) async fn sql(engine: &Engine, run: Run) -> Result<Value> {
    let (sql, _) = prepare::source_text(engine, &run.query, &prepare::default_database(engine).await?).await?;
    Ok(json!({ "sql": sql }))
}

pub(super) async fn explain(engine: &Engine, run: Run) -> Result<Value> {
    let prepared = run.prepare(engine).await?;
    let (sql, mut indicator) = engine.explain(&prepared.sql).await?;
    indicator.notes.extend(prepared.notes);
    Ok(json!({ "sql": sql, "indicator": indicator }))
}

pub(super) async fn check(engine: &Engine, run: Run) -> Result<Value> {
    let (sql, Query { acceleration, cache, .. }) = (run.prepare(engine).await?.sql, run.query);
    let request = Request { sql, acceleration, cache, row_limit: CHECKED_ROWS, origin: Origin::default() };
    Ok(json!(engine.check(request).await?))
}
