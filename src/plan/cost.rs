//! What reading costs, in nanoseconds of one core. Only the ratios matter.

use super::question::Question;
use super::recipe::Recipe;
use crate::catalog::Storage;
use crate::coverage::{Density, Reads};
use crate::model::Aggregate;
use crate::time::{Interval, Intervals};

/// Analysing one more SELECT and opening its table.
pub(super) const PIECE: f64 = 2.5e6;
/// The second aggregation, above the pieces, and the look at the rollups' parts afterwards.
pub(super) const REWRITE: f64 = 5.0e6;
/// Sending cached rows to the server, and reading them there.
pub(super) const CACHED_TABLE: f64 = 3.0e6;
pub(super) const CACHED_BYTE: f64 = 6.0;
/// Settings that spare the server some preparation, each with the price below which that takes longer than it saves.
pub(super) const SHORTCUTS: [(&str, u8, f64); 2] = [("max_threads", 1, 18e6), ("optimize_move_to_prewhere", 0, 60e6)];

/// One more pair of bounds, in the rollup's SELECT and in raw's.
const INTERVAL: f64 = 0.3e6;
const COLUMN: f64 = 1.5;
const KEY: f64 = 5.0;
/// A bucket of time, which most rows share with the row before.
const TIME_KEY: f64 = 2.0;
/// Where nothing but the range and the sorting key decide, the index counts most rows without reading them.
const COUNTED: f64 = 0.4;

/// What one table costs a query.
#[derive(Debug, Clone, Copy)]
pub(super) struct Tariff<'a> {
    pub(super) density: Option<&'a Density>,
    pub(super) reads: Option<Reads>,
    pub(super) per_row: f64,
    /// Where rows are assumed to be whose time is not known.
    pub(super) elsewhere: Interval,
}

impl Tariff<'_> {
    pub(super) fn rows(&self, set: &Intervals) -> f64 {
        let Some(density) = self.density.filter(|_| !set.is_empty()) else { return 0.0 };
        let Reads { share, floor } = self.reads.unwrap_or(Reads::ALL);
        share * density.rows(set, self.elsewhere) + floor * set.len().min(4) as f64
    }

    pub(super) fn price(&self, set: &Intervals) -> f64 {
        if set.is_empty() { 0.0 } else { PIECE + INTERVAL * (set.len() - 1) as f64 + self.rows(set) * self.per_row }
    }
}

pub(super) fn raw_row(question: &Question, aggregates: &[Aggregate]) -> f64 {
    let block = &question.block;
    let columns: std::collections::BTreeSet<&str> =
        block.outputs().chain(&block.filter).flat_map(|expr| expr.columns()).collect();
    let unmodelled = block.aggregates.len() - aggregates.len();
    let only_counts = unmodelled == 0 && aggregates.iter().all(|own| own.function == "count");
    let is_keyed = |name: &&str| question.table.sorting_key.iter().any(|key| key.as_name() == Some(name));
    if only_counts && block.keys.is_empty() && (columns.len() <= 1 || columns.iter().all(is_keyed)) {
        return COUNTED;
    }
    let is_time = |name: &&str| question.table.column(name).is_some_and(|column| column.data_type.is_temporal());
    COLUMN * columns.len() as f64
        + block.keys.iter().map(|key| if key.columns().iter().all(is_time) { TIME_KEY } else { KEY }).sum::<f64>()
        + aggregates.iter().map(adding).sum::<f64>()
        + 20.0 * unmodelled as f64
}

/// Adding one value.
fn adding(aggregate: &Aggregate) -> f64 {
    match (aggregate.function.as_str(), aggregate.quantile().map(|quantile| quantile.algorithm)) {
        (_, Some("DD")) => 35.0,
        (_, Some("TDigest" | "TDigestWeighted")) | ("uniqExact" | "groupUniqArray", _) => 20.0,
        ("count", _) => 0.5,
        ("sum" | "avg" | "min" | "max", _) if aggregate.container.is_empty() => 1.0,
        _ => 8.0,
    }
}

/// Reading and merging one row of a rollup, which stands for `values` raw rows and has at most `bytes`.
pub(super) fn stored_row(recipe: &Recipe, values: f64, bytes: f64) -> f64 {
    let partial = |(aggregate, storage): &(Aggregate, Storage)| {
        // What it costs empty, its bytes for each value and at most, and what each byte costs.
        let (fixed, per_value, most, per_byte) = match (storage, aggregate.function.as_str(), aggregate.quantile()) {
            (Storage::Value(_), ..) => return 10.0,
            (_, _, Some(quantile)) => match quantile.algorithm {
                "DD" => (1100.0, 6.0, 3000.0, 4.0),
                "" => (150.0, 8.0, 65536.0, 1.5),
                _ => (150.0, 8.0, 7000.0, 1.6),
            },
            (_, "uniq", _) => (200.0, 4.0, 260_000.0, 3.0),
            (_, "uniqExact" | "groupUniqArray", _) => (200.0, 12.0, f64::INFINITY, 2.5),
            (_, "uniqHLL12", _) => (100.0, 160.0, 2700.0, 4.0),
            (_, function, _) if function.starts_with("uniq") => {
                let precision = aggregate.params.first().and_then(|bits| bits.as_number()).unwrap_or(17.0);
                (150.0, 8.0, precision.exp2() * 0.7, 4.0)
            }
            _ => (40.0, 0.0, 0.0, 0.0),
        };
        fixed + per_byte * f64::min(per_value * values, most).min(bytes)
    };
    2.0 * COLUMN + (COLUMN + KEY) * recipe.keys.len() as f64 + recipe.partials.iter().map(partial).sum::<f64>()
}
