//! The collector's side of ClickHouse: inserting batches, noticing an outage, and recalling what is already stored.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::task::block_in_place;

use super::beacon::METRICS;
use super::intake::{COLUMNS, Intake};
use super::seen::GENERATION;
use super::spool::Batch;
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};

const PAUSE: Duration = Duration::from_millis(500);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const INSERT_TIMEOUT: Duration = Duration::from_secs(20);
/// The caps are drawn up afresh this often, so that values which fell out of use make room.
const CAPS_INTERVAL: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Writer {
    client: Client,
    intake: Arc<Intake>,
    batches: mpsc::UnboundedReceiver<Batch>,
    /// Taken from `batches`, and not yet confirmed.
    current: Option<Batch>,
    caps_due: Instant,
    last_error: Option<Error>,
}

impl Writer {
    pub(super) fn new(client: Client, intake: Arc<Intake>, batches: mpsc::UnboundedReceiver<Batch>) -> Self {
        Self { client, intake, batches, current: None, caps_due: Instant::now(), last_error: None }
    }

    /// Ends when the intake has closed and ClickHouse has every batch.
    pub(super) async fn run(mut self) {
        loop {
            if self.current.is_none() {
                match tokio::time::timeout(CHECK_INTERVAL, self.batches.recv()).await {
                    Ok(None) => return,
                    batch => self.current = batch.ok().flatten(),
                }
            }
            let result = self.catch_up().await;
            self.note(result);
            if self.last_error.is_some() {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    /// Inserts the next batch, or else checks that one could be. Until the intake opens, inserts them all.
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        if !self.intake.has_recalled() {
            while self.insert_next().await? {}
            self.recall_ids().await?;
        } else if !self.insert_next().await? {
            let check = Statement::new("SELECT 1 FROM web_vitals LIMIT 0").purpose("collect").timeout(CHECK_TIMEOUT);
            self.client.execute(check.setting("log_queries", 0)).await?;
        }
        if Instant::now() >= self.caps_due {
            self.recall_caps().await?;
            self.caps_due = Instant::now() + CAPS_INTERVAL;
        }
        Ok(())
    }

    pub(super) fn note(&mut self, result: Result<()>) {
        let metrics = &self.intake.metrics;
        metrics.clickhouse_up.set(result.is_ok().into());
        metrics.failures.inc_by(result.is_err().into());
        match (&result, &self.last_error) {
            (Ok(()), Some(_)) => tracing::info!("ClickHouse is taking inserts again."),
            (Err(error), last) if last.as_ref().is_none_or(|last| last.kind != error.kind) => {
                tracing::error!("Beacons get 503 until this passes: {error}");
            }
            _ => {}
        }
        self.last_error = result.err();
    }

    /// Says whether there was a batch. One that fails stays the next.
    async fn insert_next(&mut self) -> Result<bool> {
        self.current = self.current.take().or_else(|| self.batches.try_recv().ok());
        let Some(batch) = &mut self.current else { return Ok(false) };
        let spool_error = |error| super::spool_error(&self.intake.settings.spool, &error);
        let rows = Bytes::from(block_in_place(|| batch.read()).map_err(spool_error)?);
        let (bytes, count) = (rows.len(), memchr::memchr_iter(b'\n', &rows).count());
        if count > 0 {
            self.client.execute(insert(rows, &batch.token())).await?;
        }
        self.intake.metrics.inserted.inc_by(count as u64);
        self.intake.metrics.backlog_bytes.dec_by(bytes as i64);
        block_in_place(|| self.current.take().map_or(Ok(()), Batch::delete)).map_err(spool_error)?;
        Ok(true)
    }

    /// So that a beacon which is sent again after a restart still counts once.
    async fn recall_ids(&self) -> Result<()> {
        for metric in METRICS {
            // With one metric the sorting key gives the order, and only these rows are read.
            let sql = format!(
                "SELECT id FROM web_vitals WHERE metric = '{metric}' AND ts >= now() - INTERVAL 1 DAY \
                 ORDER BY ts DESC LIMIT {}",
                GENERATION / METRICS.len()
            );
            let mut ids = self.client.bytes(Statement::new(sql).purpose("collect"), "RowBinary").await?;
            self.intake.remember_ids(std::iter::from_fn(|| ids.try_get_u64_le().ok()));
        }
        Ok(())
    }

    /// Gives the places to last week's values, the commonest first.
    async fn recall_caps(&self) -> Result<()> {
        let mut caps = self.intake.settings.caps();
        let limit = format!("LIMIT {} BY first LIMIT {}", self.intake.settings.max_routes, caps.max_pages());
        for mut pair in self.commonest("route", ["project", "route"], &limit).await? {
            caps.admit_page(&mut pair.first, &mut pair.second);
        }
        for mut pair in self.commonest("client", ["device_tier", "network"], "LIMIT 1000").await? {
            caps.admit_client(&mut pair.first, &mut pair.second);
        }
        self.intake.set_caps(caps);
        Ok(())
    }

    async fn commonest(&self, family: &str, [first, second]: [&str; 2], limit: &str) -> Result<Vec<Pair>> {
        let sql = format!(
            "SELECT {first} AS first, {second} AS second FROM web_vitals_{family}_1d \
             WHERE ts >= now() - INTERVAL 7 DAY GROUP BY first, second \
             ORDER BY second = '(other)', sum(samples) DESC {limit}"
        );
        self.client.rows(Statement::new(sql).purpose("collect")).await
    }
}

#[derive(Deserialize)]
struct Pair {
    first: String,
    second: String,
}

/// Raw and each rollup remember the token, so a retry reaches exactly the tables that the last attempt missed.
/// That needs the same blocks each time: one for the batch, whatever the user's profile says.
fn insert(rows: Bytes, token: &str) -> Statement {
    Statement::new(format!("INSERT INTO web_vitals ({COLUMNS}) FORMAT JSONCompactEachRow"))
        .purpose("collect")
        .data(rows)
        .timeout(INSERT_TIMEOUT)
        .require("insert_deduplication_token", token)
        .require("insert_deduplicate", 1)
        .require("deduplicate_blocks_in_dependent_materialized_views", 1)
        .require("materialized_views_ignore_errors", 0)
        .require("async_insert", 0)
        .require("input_format_parallel_parsing", 0)
        .require("max_insert_block_size", 1 << 20)
        .require("max_block_size", 1 << 20)
        .require("max_threads", 1)
        .require("max_insert_threads", 1)
        .require("group_by_two_level_threshold", 0)
        .require("group_by_two_level_threshold_bytes", 0)
}
