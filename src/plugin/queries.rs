//! One query of a request, from its saved JSON to its frames.

use std::time::Instant;

use grafana_plugin_sdk::pluginv2::DataQuery;
use jiff::tz::TimeZone;

use super::caller::Caller;
use super::metrics::Metrics;
use super::service::contained;
use super::sources::Lease;
use super::status;
use super::wire::Outcome;
use crate::clickhouse::Kind;
use crate::engine::prepare::{Prepared, prepare};
use crate::engine::{Answer, Engine, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::frames::{self, Encoded, Presentation};
use crate::query::{Query, Window};

/// A larger result is encoded on a thread of its own, so that other queries do not wait for it.
const SMALL_RESULT_BYTES: usize = 64 << 10;

pub(super) async fn respond(query: DataQuery, lease: Result<Lease>, caller: &Caller, metrics: &Metrics) -> Outcome {
    let mut sql = None;
    match contained(async { run(&query, &lease?, caller, metrics, &mut sql).await }).await {
        Ok(frames) => Outcome { frames, error: None },
        Err(error) => {
            metrics.failed(&error);
            if matches!(error.kind, ErrorKind::Connection | ErrorKind::Internal) {
                tracing::warn!("A query failed: {error}");
            }
            let frames = sql.and_then(|sql| frames::encode_failure(&query.ref_id, sql).ok()).into_iter().collect();
            Outcome { frames, error: Some(error) }
        }
    }
}

/// Leaves the SQL in `expanded` as soon as it is known, for the inspector to show beside an error.
async fn run(
    request: &DataQuery,
    lease: &Lease,
    caller: &Caller,
    metrics: &Metrics,
    expanded: &mut Option<String>,
) -> Result<Vec<Encoded>> {
    let began = Instant::now();
    let query = Query::from_json(&request.json)?;
    if query.is_empty() {
        return Ok(Vec::new());
    }
    let range = request.time_range.unwrap_or_default();
    let window = Window { from_ms: range.from_epoch_ms, to_ms: range.to_epoch_ms, interval_ms: request.interval_ms };
    let Prepared { sql, notes } = prepare(&lease.engine, &query, window).await?;
    *expanded = Some(sql.clone());
    let asked = Request {
        sql: sql.clone(),
        acceleration: query.acceleration,
        cache: query.cache && !caller.skips_cache(),
        row_limit: lease.settings.row_limit,
        origin: caller.origin(),
    };
    let (engine, is_about_us) = (&lease.engine, !status::tables_in(&sql).is_empty());
    let mut answer = match caller.is_alert() {
        _ if is_about_us => status::answer(engine, &lease.tally, asked.clone(), window).await?,
        true => engine.answer_alert(asked.clone()).await?,
        false => engine.answer(asked.clone()).await?,
    };
    answer.indicator.notes.extend(notes);
    let presentation = Presentation {
        ref_id: request.ref_id.clone(),
        format: query.format,
        sql,
        for_alert: caller.is_alert(),
        zone: zone_of_dates(&answer, &query, engine).await?,
    };
    if answer.reusable_as_of.is_some() {
        engine.expect_refresh(&request.json, query, window, asked, began);
    }
    let indicator = answer.indicator.clone();
    let frames = if answer.table.bytes() <= SMALL_RESULT_BYTES {
        frames::encode(answer, &presentation)?
    } else {
        let encoded = tokio::task::spawn_blocking(move || frames::encode(answer, &presentation));
        encoded.await.map_err(|fault| Error::internal(format!("The frames could not be built: {fault}.")))??
    };
    if !is_about_us {
        metrics.answered(&indicator, began.elapsed());
        lease.tally.add(&indicator);
    }
    Ok(frames)
}

/// The viewer's zone, or else the server's.
async fn zone_of_dates(answer: &Answer, query: &Query, engine: &Engine) -> Result<TimeZone> {
    if answer.table.columns.iter().all(|column| column.kind() != Kind::Date) {
        return Ok(TimeZone::UTC);
    }
    let server = engine.client().server().await?;
    let name = query.timezone().unwrap_or(&server.timezone);
    TimeZone::get(name).map_err(|_| Error::input(format!("The time zone `{name}` is not known.")))
}
