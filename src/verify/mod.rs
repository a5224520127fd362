//! Comparing whole rollups with raw, and cascades with their parents, while inserts go on.
//!
//! An insert reaches raw a moment before it reaches a rollup. So a difference counts only in a bucket whose rows were
//! counted before the running inserts were waited for, and counted the same after the comparison.

mod census;
mod pair;
mod session;

use std::time::Duration;

pub use census::Census;
use itertools::Itertools;
pub use pair::{Counts, Differences, Pair};
use serde::Serialize;
pub use session::{Limits, Session, UNSEEN_INSERT};

use crate::catalog::{Family, Link, Rollup};
use crate::error::{Error, Result};
use crate::reason::Reason;
use crate::sql::TableName;
use crate::time::{Interval, Intervals, timestamp};

const ATTEMPTS: u32 = 5;
/// A comparison holds both sides' states in memory, so it takes smaller steps than an insert does.
pub const ROWS_A_COMPARISON: u64 = 8_000_000;

/// Is told of work as it is planned and done, in rows of the source.
pub trait Progress: Sync {
    fn planned(&self, rows: u64);
    fn done(&self, rows: u64);
}

/// A period as it is printed, in RFC 3339.
#[derive(Debug, Clone, Serialize)]
pub struct Period {
    pub from: String,
    pub to: String,
}

impl From<Interval> for Period {
    fn from(period: Interval) -> Self {
        Self { from: timestamp(period.start).to_string(), to: timestamp(period.end).to_string() }
    }
}

impl Period {
    pub fn all(set: &Intervals) -> Vec<Self> {
        set.iter().map(Self::from).collect()
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Verification {
    pub compared: Vec<Verdict>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub table: String,
    pub against: String,
    /// Of the table that it is compared against.
    pub rows: u64,
    pub drift: Vec<Drift>,
    /// Written throughout, so that no comparison held.
    pub busy: Vec<Period>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    #[serde(flatten)]
    pub period: Period,
    pub kind: DriftKind,
    /// Known where a rollup that counts its rows is compared with raw.
    pub raw_rows: Option<u64>,
    pub rollup_rows: Option<u64>,
    pub measures: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftKind {
    Less,
    More,
    Different,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub table: String,
    pub reason: Reason,
}

/// Whether a name is that of the rollup, of its table or of one of its views.
pub fn is_called(rollup: &Rollup, name: &TableName) -> bool {
    [&rollup.name, &rollup.store.table].into_iter().chain(&rollup.views).contains(name)
}

/// The views that write a rollup.
pub fn links<'a>(session: &'a Session, rollup: &'a Rollup) -> impl Iterator<Item = &'a Link> {
    session.catalog.schema.links.iter().filter(|link| rollup.views.contains(&link.view))
}

/// The rollup whose table a view reads.
pub fn parent<'a>(family: &'a Family, link: &Link) -> Option<&'a Rollup> {
    family.rollups.iter().find(|rollup| is_called(rollup, &link.source) || rollup.store.local.name == link.source)
}

/// `tables` names rollups, or raw tables for all of theirs. With none, every rollup in the session's database.
pub async fn verify(
    session: &Session,
    tables: &[TableName],
    range: Interval,
    progress: &dyn Progress,
) -> Result<Verification> {
    let schema = &session.catalog.schema;
    let involves = |link: &Link, table: &TableName| {
        link.view == *table || schema.feeders(table).chain(schema.downstream(table)).contains(link)
    };
    if let Some(unknown) = tables.iter().find(|table| !schema.links.iter().any(|link| involves(link, table))) {
        return Err(Error::input(format!("No materialized view reads or writes {unknown}.")));
    }
    let wanted = |link: &Link| match tables {
        [] => [&link.source, &link.target].iter().any(|table| table.database == session.database),
        tables => tables.iter().any(|table| involves(link, table)),
    };
    let families = session.families(wanted).await?;
    let all = families.iter().flat_map(|family| family.rollups.iter().map(move |rollup| (family, rollup)));
    let rollups = all.filter(|(_, rollup)| links(session, rollup).any(wanted)).unique_by(|(_, rollup)| &rollup.views);
    let mut verification = Verification::default();
    for (family, rollup) in rollups {
        let of_parent =
            links(session, rollup).exactly_one().ok().and_then(|link| Pair::with_parent(parent(family, link)?, rollup));
        for pair in [Pair::with_raw(session, family, rollup)].into_iter().chain(of_parent) {
            verification.compared.push(judge(session, &pair, range, progress).await?);
        }
    }
    let usable = |name| families.iter().flat_map(|family| &family.rollups).any(|own| is_called(own, name));
    let asked = |name| schema.links.iter().any(|link| wanted(link) && involves(link, name));
    let refused =
        families.iter().flat_map(|family| &family.refused).filter(|own| !usable(&own.name) && asked(&own.name));
    let skipped = refused
        .unique_by(|own| &own.name)
        .map(|own| Skipped { table: own.name.to_string(), reason: own.reason.clone() });
    verification.skipped = skipped.collect();
    Ok(verification)
}

/// The buckets that the rollup should hold as the source does, and the one in which the source may begin midway.
async fn comparable(session: &Session, pair: &Pair, range: Interval) -> Result<Option<(Interval, Interval)>> {
    let Some(first_row) = pair.first_row(session).await? else { return Ok(None) };
    let (rollup, grain) = (&pair.rollup, pair.rollup.grain());
    let mut range = Interval::new(grain.floor(range.start.max(first_row)), grain.ceil(range.end));
    if links(session, rollup).any(|link| link.refreshable) {
        // It shows raw as of its last refresh, and perhaps only a window of it.
        let Some((held, _)) = session.extent(&rollup.store.table, &rollup.stored_time).await? else { return Ok(None) };
        range = range.intersect(Interval::new(grain.bucket(held.start).end, grain.floor(held.end - 1)));
    }
    let range = range.intersect(pair.unexpired(session));
    Ok((!range.is_empty()).then(|| (range, Interval::new(grain.floor(first_row), grain.ceil(first_row)))))
}

async fn judge(session: &Session, pair: &Pair, range: Interval, progress: &dyn Progress) -> Result<Verdict> {
    let (table, against) = (pair.rollup.name.to_string(), pair.source.to_string());
    let mut verdict = Verdict { table, against, rows: 0, drift: Vec::new(), busy: Vec::new() };
    let Some((range, first_bucket)) = comparable(session, pair, range).await? else { return Ok(verdict) };
    let mut census = Census::take(pair, session, range).await?;
    verdict.rows = census.rows(&range.into());
    progress.planned(verdict.rows);
    let (mut found, mut busy) = (Differences::default(), Intervals::default());
    for step in census.steps(range, session.limits.rows_a_step.min(ROWS_A_COMPARISON)) {
        let (mut open, rows) = (Intervals::from(step), census.rows(&step.into()));
        for attempt in 0..ATTEMPTS {
            session.await_inserts(&pair.rollup.store.table).await?;
            open = open.within(pair.unexpired(session));
            let differences = pair.compare(session, &open).await?;
            let history = differences.surplus.without(&differences.short).within(first_bucket);
            let differing = differences.all.without(&history);
            // Another server's inserts cannot be waited for, so a difference must also show twice.
            open = if attempt == 0 { differing.clone() } else { census.recount(&differing).await? };
            found.absorb(&differences, &differing.without(&open));
            if open.is_empty() {
                break;
            }
            let is_local = pair.rollup.store.cluster.is_none() && !pair.rollup.store.local.is_replicated();
            census.recount(&open).await?;
            tokio::time::sleep(if is_local { Duration::from_millis(50) * attempt } else { UNSEEN_INSERT }).await;
        }
        busy = busy.union(&open);
        progress.done(rows);
    }
    verdict.busy = Period::all(&busy);
    verdict.drift = describe(session, pair, &census, &found).await?;
    Ok(verdict)
}

async fn describe(session: &Session, pair: &Pair, census: &Census<'_>, found: &Differences) -> Result<Vec<Drift>> {
    let Some(hull) = found.all.hull() else { return Ok(Vec::new()) };
    let held = pair.held(session, &hull.into()).await?;
    let (less, more) = (found.short.without(&found.surplus), found.surplus.without(&found.short));
    let different = found.all.without(&less).without(&more);
    let kinds = [(DriftKind::Less, less), (DriftKind::More, more), (DriftKind::Different, different)];
    let periods = kinds
        .iter()
        .flat_map(|(kind, set)| census.bridged(set, &held).iter().map(|period| (*kind, period)).collect_vec());
    let drift = |(kind, period): (DriftKind, Interval)| {
        let measures = found.measures.iter().filter(|(_, differing)| differing.overlaps(period));
        Drift {
            period: period.into(),
            kind,
            raw_rows: pair.counts_rows().then(|| census.rows(&period.into())),
            rollup_rows: pair.counts_rows().then(|| held.range(period.start..period.end).map(|(_, rows)| rows).sum()),
            measures: measures.map(|(name, _)| name.clone()).unique().collect(),
        }
    };
    Ok(periods.sorted_by_key(|(_, period)| *period).map(drift).collect())
}
