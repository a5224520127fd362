//! The numbers behind the rollup health dashboard.
//!
//! A query that names `rollhouse_rollups` or `rollhouse_queries` gets them as tables that exist for it alone. So panels
//! and rules on them are ordinary SQL, and nothing is written to the server.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::catalog::{Catalog, Rollup, Schema, Store};
use crate::clickhouse::{Client, Statement};
use crate::coverage::{Claim, Comparison, Demand, Evidence, FRESH_FOR, Source, State, Want, Watch};
use crate::engine::{Answer, Engine, Request};
use crate::error::Result;
use crate::plan::indicator::Indicator;
use crate::query::Window;
use crate::sql::select::SourceKind;
use crate::sql::{self, TableName, quote};
use crate::time::{Interval, Intervals, MILLISECOND, MINUTE, SECOND};

const ROLLUPS: (&str, &str) = (
    "rollhouse_rollups",
    "rollup String, raw String, grain String, problem String, proven_seconds UInt64, drift_seconds UInt64, \
     unknown_seconds UInt64, drift_from Nullable(DateTime), drift_to Nullable(DateTime), rows Nullable(UInt64), \
     bytes Nullable(UInt64), parts Nullable(UInt64), refresh String, refreshed_at Nullable(DateTime), refresh_error String",
);
const QUERIES: (&str, &str) = ("rollhouse_queries", "time DateTime, accelerated UInt8, reason String, queries UInt64");
/// Proofs go on afterwards, within the data source's budget.
const PROOF_PATIENCE: Duration = Duration::from_secs(10);
const TALLY_SLOT_SECONDS: i64 = 60;
const TALLY_KEPT_SECONDS: i64 = 7 * 86_400;

/// A data source's answered queries, by their minute and why they read raw. No reason stands for an accelerated one.
#[derive(Default)]
pub(super) struct Tally(Mutex<BTreeMap<(i64, Option<&'static str>), u64>>);

impl Tally {
    pub(super) fn add(&self, indicator: &Indicator) {
        let now = jiff::Timestamp::now().as_second();
        let reason = (!indicator.accelerated).then(|| indicator.reason.as_ref().map_or("", |own| own.code.as_str()));
        let mut counts = self.0.lock();
        *counts.entry((now - now % TALLY_SLOT_SECONDS, reason)).or_default() += 1;
        while let Some(old) = counts.first_entry().filter(|entry| entry.key().0 < now - TALLY_KEPT_SECONDS) {
            old.remove();
        }
    }

    fn rows(&self) -> String {
        let row = |((time, reason), queries): (&(i64, Option<&str>), &u64)| json!({ "time": time, "accelerated": u8::from(reason.is_none()), "reason": reason.unwrap_or(""), "queries": queries });
        self.0.lock().iter().map(row).join("\n")
    }
}

/// A row of `rollhouse_rollups`.
#[derive(Default, Serialize)]
pub(super) struct Status {
    pub(super) rollup: String,
    raw: String,
    grain: String,
    /// Why it cannot be used.
    pub(super) problem: String,
    pub(super) proven_seconds: i64,
    pub(super) drift_seconds: i64,
    unknown_seconds: i64,
    drift_from: Option<i64>,
    drift_to: Option<i64>,
    #[serde(flatten)]
    pub(super) size: Option<Size>,
    #[serde(flatten)]
    pub(super) refresh: Option<Refresh>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Size {
    #[serde(skip_serializing)]
    database: String,
    #[serde(skip_serializing)]
    table: String,
    pub(super) rows: u64,
    pub(super) bytes: u64,
    pub(super) parts: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Refresh {
    #[serde(skip_serializing)]
    database: String,
    #[serde(skip_serializing)]
    view: String,
    refresh: String,
    pub(super) refreshed_at: Option<i64>,
    pub(super) refresh_error: String,
}

/// The status tables that a query reads.
pub(super) fn tables_in(sql: &str) -> Vec<(&'static str, &'static str)> {
    let Some(statement) = sql.contains("rollhouse_").then(|| sql::parse(sql).ok()).flatten() else { return Vec::new() };
    let sources = || statement.selects.iter().flat_map(|select| &select.sources);
    let is_read =
        |name: &str| sources().any(|source| source.kind == SourceKind::Named { database: None, name: name.to_owned() });
    [ROLLUPS, QUERIES].into_iter().filter(|(name, _)| is_read(name)).collect()
}

pub(super) async fn answer(engine: &Engine, tally: &Tally, request: Request, window: Window) -> Result<Answer> {
    let mut statement =
        Statement::new(&request.sql).purpose("status").origin(request.origin).setting("use_query_cache", 0);
    for (name, structure) in tables_in(&request.sql) {
        let rows = if name == QUERIES.0 {
            tally.rows()
        } else {
            let range =
                Interval::new(window.from_ms.saturating_mul(MILLISECOND), window.to_ms.saturating_mul(MILLISECOND));
            rollups(engine, Some(range)).await?.iter().map(|status| json!(status)).join("\n")
        };
        statement = statement.external(name, structure, "JSONEachRow", rows + "\n");
    }
    let columns = engine.client().describe(&statement, None).await?;
    let table = engine.client().table(statement, &columns, request.row_limit).await?;
    Ok(Answer { table, executed_sql: request.sql, indicator: Indicator::default(), reusable_as_of: None })
}

/// With a range, the rollups are first compared with raw in it. Without, this tells what is known so far.
pub(super) async fn rollups(engine: &Engine, range: Option<Interval>) -> Result<Vec<Status>> {
    let (asked_at, watches) = (Instant::now(), engine.watch_all(None).await?);
    let schema = engine.tracker().catalog(None).await?.schema.clone();
    let watched = watches.iter().filter(|watch| !watch.state().family.rollups.is_empty()).collect_vec();
    if let Some(range) = range {
        let proofs = watched.iter().map(|watch| prove(watch, &schema, range, asked_at));
        drop(tokio::time::timeout(PROOF_PATIENCE, join_all(proofs)).await);
    }
    let families = watches.iter().map(|watch| watch.state().family.clone()).collect_vec();
    let stores = families.iter().flat_map(|family| &family.rollups).map(|rollup| &rollup.store).collect_vec();
    let (sizes, refreshes) = tokio::join!(sizes(engine.client(), &stores), refreshes(engine.client(), &schema));
    let (mut usable, mut refused) = (Vec::new(), Vec::new());
    for watch in &watches {
        let state = watch.state();
        let raw = state.family.table.name.to_string();
        for (index, rollup) in state.family.rollups.iter().enumerate() {
            let status = Status {
                raw: raw.clone(),
                size: sizes.get(&(rollup.store.cluster.clone(), rollup.store.local.name.clone())).cloned(),
                refresh: rollup.views.iter().find_map(|view| refreshes.get(view)).cloned(),
                ..standing(&state, index, due(&state, index, &schema, range.unwrap_or(Interval::ALL)))
            };
            usable.push((rollup.views.clone(), status));
        }
        refused.extend(state.family.refused.iter().map(|own| {
            let (rollup, problem) = (own.name.to_string(), own.reason.message.clone());
            (
                schema.feeders(&own.name).map(|link| link.view.clone()).collect(),
                Status { rollup, problem, raw: raw.clone(), ..Status::default() },
            )
        }));
    }
    // A rollup shows once: under the first raw table, and as the Distributed table if there is one.
    let all = usable
        .into_iter()
        .chain(refused)
        .unique_by(|(views, status)| views.first().map_or(status.rollup.clone(), TableName::to_string));
    Ok(all
        .map(|(_, status)| status)
        .sorted_by_key(|status| -status.drift_seconds)
        .unique_by(|status| status.rollup.clone())
        .collect())
}

/// Every group, and the measures that are plain numbers. A fault that spares those is for `verify` to find.
fn claim(rollup: &Rollup) -> Claim {
    let plain = rollup.measures.iter().positions(|measure| measure.aggregate.rejoined_by().is_some());
    Claim {
        dimensions: (0..rollup.dimensions.len()).collect(),
        measures: plain.take(Comparison::MAX_MEASURES).collect(),
    }
}

/// The whole buckets in which it ought to equal raw: from its second one to the last that is over.
fn due(state: &State, index: usize, schema: &Schema, range: Interval) -> Intervals {
    let (rollup, now) = (&state.family.rollups[index], state.now());
    let (grain, held) = (rollup.grain(), state.density(Source::Rollup(index)).and_then(|rows| rows.extent()));
    let is_refreshed = schema.links.iter().any(|link| link.refreshable && rollup.views.contains(&link.view));
    let start =
        held.map(|held| grain.bucket(held.start).end).or_else(|| Some(state.density(Source::Raw)?.extent()?.start));
    let end = held.filter(|_| is_refreshed).map_or(now - MINUTE, |held| held.end - 1);
    let expired = rollup.retention.as_ref().and_then(|ttl| ttl.horizon(now + MINUTE, &state.zone));
    let alive = Interval::new(start.max(expired).unwrap_or(Interval::SUPPORTED.start), end);
    grain.inside(&grain.around(&range.intersect(Interval::SUPPORTED).into()).within(alive))
}

async fn prove(watch: &Arc<Watch>, schema: &Schema, range: Interval, asked_at: Instant) -> Result<()> {
    watch.sync(asked_at - FRESH_FOR).await?;
    let (family, proofs) = {
        let state = watch.state();
        let want =
            |(index, rollup)| Want { rollup: index, claim: claim(rollup), periods: due(&state, index, schema, range) };
        (
            state.family.clone(),
            state.family.rollups.iter().enumerate().map(want).filter(|want| !want.periods.is_empty()).collect(),
        )
    };
    let locate = (0..family.rollups.len()).map(Source::Rollup).collect();
    watch.request(&family, Demand { proofs, locate, pending: true, ..Demand::default() }, true);
    watch.caught_up().await;
    Ok(())
}

fn standing(state: &State, index: usize, due: Intervals) -> Status {
    let (rollup, standing) = (&state.family.rollups[index], state.standing(index, &Claim::default()));
    let drift = state.drift(index).intersect(&due);
    let proven = standing.proven.intersect(&due).without(&drift);
    let seconds = |set: &Intervals| set.iter().map(|period| period.length() / SECOND).sum();
    Status {
        rollup: rollup.name.to_string(),
        grain: rollup.grain().to_string(),
        problem: standing.obstacle.map(|reason| reason.message).unwrap_or_default(),
        proven_seconds: seconds(&proven),
        drift_seconds: seconds(&drift),
        unknown_seconds: seconds(&due.without(&proven).without(&drift)),
        drift_from: drift.hull().map(|hull| hull.start / SECOND),
        drift_to: drift.hull().map(|hull| hull.end / SECOND),
        ..Status::default()
    }
}

/// By cluster and local table. What the user may not read is left out.
async fn sizes(client: &Client, stores: &[&Store]) -> HashMap<(Option<String>, TableName), Size> {
    let mut sizes = HashMap::new();
    for (cluster, stores) in stores.iter().into_group_map_by(|store| store.cluster.clone()) {
        let parts = cluster
            .as_ref()
            .map_or("system.parts".to_owned(), |name| format!("cluster({}, system.parts)", quote::string(name)));
        let sql = format!(
            "SELECT database, table, sum(rows) AS rows, sum(bytes_on_disk) AS bytes, count() AS parts FROM {parts} \
             WHERE active AND {} GROUP BY database, table",
            Catalog::among(stores.iter().map(|store| &store.local.name), "table")
        );
        let listed: Vec<Size> = client.rows(Statement::new(sql).purpose("status")).await.unwrap_or_default();
        sizes.extend(
            listed.into_iter().map(|size| ((cluster.clone(), TableName::new(&size.database, &size.table)), size)),
        );
    }
    sizes
}

async fn refreshes(client: &Client, schema: &Schema) -> HashMap<TableName, Refresh> {
    if schema.links.iter().all(|link| !link.refreshable) {
        return HashMap::new();
    }
    let sql = "SELECT database, view, toString(status) AS refresh, toUnixTimestamp(last_success_time) AS refreshed_at, \
        exception AS refresh_error FROM system.view_refreshes";
    let listed: Vec<Refresh> = client.rows(Statement::new(sql).purpose("status")).await.unwrap_or_default();
    listed.into_iter().map(|refresh| (TableName::new(&refresh.database, &refresh.view), refresh)).collect()
}
