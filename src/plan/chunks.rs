//! The settled periods of a query, as the cache keeps them.
//!
//! A range is cut like a staircase, with short chunks at its ends and one long one between. Its ends move with
//! each refresh, but the steps only now and then, and ranges that overlap share them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::Xxh3;

use super::question::{Question, Timing};
use super::recipe::Recipe;
use crate::coverage::Want;
use crate::model::{Axis, Form, Reading};
use crate::sql::select::Select;
use crate::sql::{Expr, TableName};
use crate::time::{DAY, Grain, HOUR, Interval, MINUTE, Nanos, SECOND};

const STEPS: [Nanos; 6] = [MINUTE, 10 * MINUTE, HOUR, DAY, 8 * DAY, 64 * DAY];
const STEPS_IN_USE: usize = 3;

/// The rows that one period gives one kind of query.
#[derive(Debug, Clone)]
pub struct Chunk {
    /// In RowBinary.
    pub rows: Bytes,
    /// The type of each column.
    pub types: Vec<String>,
    pub period: Interval,
    /// The table that each part of the period was read from.
    pub origins: Vec<(TableName, Interval)>,
}

pub trait Shelf {
    /// A chunk of this table whose period has not changed since it was read.
    fn get(&self, table: &TableName, key: u128) -> Option<Arc<Chunk>>;

    /// Whether changes to the table can be noticed, without which nothing is kept.
    fn is_open(&self, table: &TableName) -> bool;
}

/// A chunk that would be worth having.
#[derive(Debug, Clone)]
pub struct Fill {
    pub key: u128,
    pub sql: String,
    pub period: Interval,
    pub origins: Vec<(TableName, Interval)>,
    /// What it reads of raw, or would.
    pub time: Axis,
    pub inputs: Vec<Expr>,
    pub rests_on: Vec<Want>,
}

/// What a query's chunks hold.
pub(super) struct Layout {
    /// Each group lies in one bucket of this, so chunks hold finished values. Otherwise they hold partial results.
    pub(super) series: Option<Grain>,
    shape: Xxh3,
}

impl Layout {
    /// `None` if no part of the query's work can be kept. `recipe` is `None` for aggregates that are not modelled.
    pub(super) fn of(question: &Question, select: &Select, timing: &Timing, recipe: Option<&Recipe>) -> Option<Self> {
        let block = &question.block;
        let stable = |expr: &Expr| question.is_stable(expr);
        if !block.aggregates.iter().chain(&question.keys).all(stable) {
            return None;
        }
        let plain = question.lifted.is_empty() && !select.subtotals && block.keys.iter().all(stable);
        let readings = block.keys.iter().filter_map(|key| Reading::of(key, &timing.axis, question.context.zone));
        let buckets = readings.filter(|reading| reading.form != Form::Other && reading.grain.length() % SECOND == 0);
        let series =
            buckets.map(|reading| reading.grain).find(|grain| plain && grain.irregular(timing.range.inner).is_empty());

        let mut shape = Xxh3::new();
        (&question.table.name, &timing.axis.column, &timing.filter, question.context.zone, series.is_some())
            .hash(&mut shape);
        if series.is_some() {
            (&question.keys, &block.aggregates, recipe.map(|recipe| &recipe.borrowed_sketch)).hash(&mut shape);
        } else {
            let recipe = recipe.filter(|recipe| recipe.keys.iter().all(stable))?;
            recipe.keys.hash(&mut shape);
            recipe.partials.iter().for_each(|(aggregate, storage)| storage.from_rows(aggregate).hash(&mut shape));
        }
        Some(Self { series, shape })
    }

    pub(super) fn key(&self, period: Interval) -> u128 {
        let mut key = self.shape.clone();
        key.write_i64(period.start);
        key.write_i64(period.end);
        key.digest128()
    }

    /// Adjoining periods that fill most of `range`.
    pub(super) fn periods(&self, range: Interval) -> Vec<Interval> {
        let finest = STEPS.iter().rposition(|step| step * 100 <= range.length()).unwrap_or(0).min(2);
        let steps = STEPS[finest..].iter().take(STEPS_IN_USE).map(|step| Grain::fixed(*step));
        let spans = steps.map(|step| Interval::new(step.ceil(range.start), step.floor(range.end)));
        let spans = spans.map(|span| {
            self.series.as_ref().map_or(span, |grain| Interval::new(grain.ceil(span.start), grain.floor(span.end)))
        });
        let mut seams: Vec<Nanos> =
            spans.filter(|span| !span.is_empty()).flat_map(|span| [span.start, span.end]).collect();
        seams.sort_unstable();
        seams.dedup();
        seams.windows(2).map(|pair| Interval::new(pair[0], pair[1])).collect()
    }
}
