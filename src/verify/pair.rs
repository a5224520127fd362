//! A rollup and the table that it should agree with: raw, or the rollup that feeds it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Session;
use crate::catalog::{Family, Measure, Retention, Rollup};
use crate::coverage::{Claim, Comparison};
use crate::error::Result;
use crate::model::Axis;
use crate::sql::compose::Composed;
use crate::sql::ddl::Definition;
use crate::sql::{Expr, TableName};
use crate::time::{Interval, Intervals, MINUTE, Nanos, SECOND};

/// A period that a TTL is about to reach counts as past it.
const EXPIRING: Nanos = 10 * MINUTE;

/// Rows by the start of their bucket.
pub type Counts = BTreeMap<Nanos, u64>;

pub struct Pair {
    pub source: TableName,
    /// What it says of raw, it says of `source`.
    pub rollup: Rollup,
    /// The source's own TTL.
    retention: Option<Retention>,
    /// The parent's measures, where the source is a rollup.
    inherited: Option<Vec<Measure>>,
}

/// Buckets, by how the rollup differs in them.
#[derive(Debug, Default)]
pub struct Differences {
    /// In any way.
    pub all: Intervals,
    /// It lacks something of the source's.
    pub short: Intervals,
    /// It has something that the source lacks.
    pub surplus: Intervals,
    /// By the measure's call.
    pub measures: Vec<(String, Intervals)>,
}

impl Differences {
    /// Adds what `other` has found in `periods`.
    pub fn absorb(&mut self, other: &Self, periods: &Intervals) {
        for (own, theirs) in
            [(&mut self.all, &other.all), (&mut self.short, &other.short), (&mut self.surplus, &other.surplus)]
        {
            *own = own.union(&theirs.intersect(periods));
        }
        self.measures.extend(other.measures.iter().map(|(name, theirs)| (name.clone(), theirs.intersect(periods))));
    }
}

impl Pair {
    pub fn with_raw(session: &Session, family: &Family, rollup: &Rollup) -> Self {
        let local: &Definition = family.raw.as_ref().map_or(&family.table, |raw| &raw.local);
        let retention = Retention::of(local, &rollup.time, true, session.catalog.context());
        Self { source: family.table.name.clone(), rollup: rollup.clone(), retention, inherited: None }
    }

    /// `None` if the child's buckets or filter cannot be told from what the parent is known to hold.
    pub fn with_parent(parent: &Rollup, child: &Rollup) -> Option<Self> {
        let over_parent = |expr: &Expr| over(parent, expr);
        let filter = child.filter.iter().filter(|condition| !parent.filter.contains(condition)).map(over_parent);
        let mut rollup = Rollup {
            time: parent.stored_time.clone(),
            bucket: (over_parent(&child.bucket.0)?, child.bucket.1.clone()),
            filter: filter.chain(parent.stored_filter.iter().cloned().map(Some)).collect::<Option<_>>()?,
            ..child.clone()
        };
        rollup.dimensions.retain_mut(|own| over_parent(&own.expr).map(|expr| own.expr = expr).is_some());
        rollup.measures.retain(|own| parent.measures.iter().any(|theirs| continues(own, theirs)));
        let (retention, inherited) = (parent.retention.clone(), Some(parent.measures.clone()));
        Some(Self { source: parent.store.table.clone(), rollup, retention, inherited })
    }

    pub fn knows_retention(&self) -> bool {
        self.retention.is_some()
    }

    /// The whole buckets from which neither table's TTL has taken anything.
    pub fn unexpired(&self, session: &Session) -> Interval {
        let rules = self.retention.iter().chain(&self.rollup.retention);
        let horizon = rules.filter_map(|ttl| ttl.horizon(session.now() + EXPIRING, &session.catalog.zone)).max();
        let grain = self.rollup.grain();
        let start = horizon.unwrap_or(Nanos::MIN).max(Interval::SUPPORTED.start);
        Interval::new(grain.ceil(start), grain.floor(Interval::SUPPORTED.end))
    }

    /// The time of the source's first row.
    pub async fn first_row(&self, session: &Session) -> Result<Option<Nanos>> {
        Ok(session.extent(&self.source, &self.rollup.time).await?.map(|(extent, _)| extent.start))
    }

    /// The source's rows, of those that the view takes.
    pub async fn source_counts(&self, session: &Session, periods: &Intervals) -> Result<Counts> {
        let (bucket, form) = &self.rollup.bucket;
        let select = self.source_rows(periods, bucket.clone());
        counts(session, &select, form.seconds(start())).await
    }

    /// The same in all, which the index can often tell.
    pub async fn source_total(&self, session: &Session, periods: &Intervals) -> Result<u64> {
        let select = Composed { keys: Vec::new(), grouped: false, ..self.source_rows(periods, start()) };
        Ok(counts(session, &select, Expr::literal(0)).await?.values().sum())
    }

    /// All of raw's rows, which takes no reading. `None` for a rollup, whose merges can hide an insert.
    pub(super) async fn raw_size(&self, session: &Session) -> Result<Option<u64>> {
        if self.inherited.is_some() {
            return Ok(None);
        }
        let all = Composed {
            keys: Vec::new(),
            filter: Vec::new(),
            grouped: false,
            ..self.source_rows(&Interval::ALL.into(), start())
        };
        Ok(Some(counts(session, &all, Expr::literal(0)).await?.values().sum()))
    }

    fn source_rows(&self, periods: &Intervals, bucket: Expr) -> Composed {
        let rows = (Expr::call("count", []), self.rollup.filter.as_slice());
        per_bucket(&self.source, (&self.rollup.time, bucket), rows, periods)
    }

    /// The buckets in which the rollup has rows, with the raw rows that those stand for if it counts them.
    pub async fn held(&self, session: &Session, periods: &Intervals) -> Result<Counts> {
        let Rollup { stored_time: time, stored_filter, measures, store, .. } = &self.rollup;
        let rows = self.rollup.row_count().map_or(Expr::literal(0), |count| measures[count].stored.clone());
        let select =
            per_bucket(&store.table, (time, Expr::column(&time.column)), (rows.apply("sum"), stored_filter), periods);
        counts(session, &select, time.reading.form.seconds(start())).await
    }

    /// Whether [`Self::held`] and [`Self::source_counts`] count the same thing.
    pub fn counts_rows(&self) -> bool {
        self.inherited.is_none() && self.rollup.row_count().is_some()
    }

    /// Compares every measure of every group.
    pub async fn compare(&self, session: &Session, periods: &Intervals) -> Result<Differences> {
        let (rollup, mut found) = (&self.rollup, Differences::default());
        let partial = |own: &Measure| match self.inherited.iter().flatten().find(|theirs| continues(own, theirs)) {
            Some(theirs) => own.storage.regroup(theirs.stored.clone()),
            None => own.storage.from_rows(&own.aggregate),
        };
        // One comparison at least, of the groups alone.
        let firsts = (0..rollup.measures.len().max(1)).step_by(Comparison::MAX_MEASURES);
        for first in firsts.filter(|_| !periods.is_empty()) {
            let measures = (first..rollup.measures.len()).take(Comparison::MAX_MEASURES).collect();
            let claim = Claim { dimensions: (0..rollup.dimensions.len()).collect(), measures };
            let comparison = Comparison { raw: &self.source, rollup, claim: &claim, periods };
            let outcome = comparison.run_over(partial, &session.client, |sql| session.statement(sql)).await?;
            found.all = found.all.union(&outcome.differing);
            (found.short, found.surplus) = (found.short.union(&outcome.short), found.surplus.union(&outcome.surplus));
            for (measure, differing) in outcome.measures {
                found.all = found.all.union(&differing);
                found.measures.push((rollup.measures[measure].aggregate.to_string(), differing));
            }
        }
        Ok(found)
    }

    /// The buckets whose counts differ.
    pub fn unequal(&self, a: &Counts, b: &Counts) -> Intervals {
        self.buckets(a.keys().chain(b.keys()).filter(|start| a.get(start) != b.get(start)).copied())
    }

    pub fn buckets(&self, starts: impl IntoIterator<Item = Nanos>) -> Intervals {
        starts.into_iter().map(|start| self.rollup.grain().bucket(start)).collect()
    }
}

fn continues(own: &Measure, theirs: &Measure) -> bool {
    own.aggregate == theirs.aggregate && own.storage == theirs.storage
}

/// An expression over raw, in terms of a rollup's columns.
fn over(rollup: &Rollup, expr: &Expr) -> Option<Expr> {
    match (rollup.dimensions.iter().find(|dimension| dimension.expr == *expr), expr.as_column()) {
        (Some(dimension), _) => Some(dimension.stored.clone()),
        (_, Some(column)) => (column == rollup.time.column).then(|| rollup.stored_start()),
        _ => expr.try_map_args(|arg| over(rollup, arg).ok_or(())).ok(),
    }
}

fn start() -> Expr {
    Expr::column("_start")
}

fn per_bucket(table: &TableName, time: (&Axis, Expr), rows: (Expr, &[Expr]), periods: &Intervals) -> Composed {
    Composed {
        keys: vec![("_start".to_owned(), time.1)],
        values: vec![("_rows".to_owned(), rows.0)],
        from: table.sql(),
        filter: time.0.within(periods).into_iter().chain(rows.1.iter().cloned()).collect(),
        grouped: true,
    }
}

async fn counts(session: &Session, select: &Composed, seconds: Expr) -> Result<Counts> {
    #[derive(Deserialize)]
    struct Bucket {
        start: i64,
        rows: u64,
    }
    let sql = format!("SELECT {seconds} AS start, toUInt64(_rows) AS rows FROM ({})", select.sql());
    let buckets: Vec<Bucket> = session.rows(sql).await?;
    Ok(buckets.into_iter().map(|bucket| (bucket.start * SECOND, bucket.rows)).collect())
}
