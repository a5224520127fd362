//! Comparing a rollup with raw, group by group.
//!
//! ```sql
//! SELECT _b, groupBitOr(faults) FROM (
//!   SELECT _b, <a bit for each check that fails> AS faults FROM (
//!     SELECT 0 AS _side, <bucket> AS _b, <dimensions>, <states> FROM raw GROUP BY ALL
//!     UNION ALL
//!     SELECT 1, <bucket>, <dimensions>, <states> FROM rollup
//!   ) GROUP BY _b, <dimensions>
//! ) GROUP BY _b
//! ```

use itertools::Itertools;
use serde::Deserialize;

use super::Claim;
use crate::catalog::{Measure, Rollup, State, Storage};
use crate::clickhouse::{Client, Statement};
use crate::error::Result;
use crate::model::Quantile;
use crate::sql::compose::{Composed, nth, numbered, union};
use crate::sql::{Expr, Op, TableName};
use crate::time::{Interval, Intervals, Nanos, SECOND};

/// The rollup lacks a group of raw's, or some of its rows.
const LESS: u64 = 1;
/// It has a group or rows that raw lacks.
const MORE: u64 = 2;
/// A merge may delete the group.
const VANISHING: u64 = 4;
const FIRST_MEASURE: usize = 3;

/// The values that `quantile` keeps, each of a byte or more.
const SAMPLE_SIZE: usize = 8192;
const LEVELS: [f64; 17] = [0.0, 0.01, 0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.9, 0.95, 0.99, 1.0];

/// One query's worth of proof.
#[derive(Debug, Clone)]
pub struct Comparison<'a> {
    pub raw: &'a TableName,
    pub rollup: &'a Rollup,
    pub claim: &'a Claim,
    /// Whole buckets.
    pub periods: &'a Intervals,
}

/// Buckets, by what was found in them.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// Either table has rows.
    pub occupied: Intervals,
    /// The groups or their counts differ.
    pub differing: Intervals,
    /// Of those, where the rollup lacks something that raw has.
    pub short: Intervals,
    /// Of those, where it has something that raw lacks.
    pub surplus: Intervals,
    /// For each measure of the claim, where its values differ.
    pub measures: Vec<(usize, Intervals)>,
}

impl Comparison<'_> {
    /// One bit of a number stands for each.
    pub const MAX_MEASURES: usize = 60;

    pub async fn run(&self, client: &Client, statement: impl Fn(String) -> Statement) -> Result<Outcome> {
        self.run_over(|measure| measure.storage.from_rows(&measure.aggregate), client, statement).await
    }

    /// `partial` gives a measure's partial result from the rows of `raw`, which may itself be a rollup.
    pub async fn run_over(
        &self,
        partial: impl Fn(&Measure) -> Expr,
        client: &Client,
        statement: impl Fn(String) -> Statement,
    ) -> Result<Outcome> {
        #[derive(Deserialize)]
        struct Bucket {
            start: i64,
            faults: u64,
        }
        let mut buckets: Vec<Bucket> = client.rows(statement(self.sql(partial)).purpose("proof")).await?;
        let grain = self.rollup.grain();
        let start = |bucket: &Bucket| -> Nanos { bucket.start.saturating_mul(SECOND) };
        let expected = |at| grain.floor(at) == at && self.periods.overlaps(Interval::new(at, at.saturating_add(1)));
        // The server cuts time in another way than we do.
        if !buckets.iter().map(start).all(expected) {
            let all = || self.periods.clone();
            return Ok(Outcome {
                occupied: all(),
                differing: all(),
                short: all(),
                surplus: all(),
                measures: Vec::new(),
            });
        }
        let occupied = buckets.iter().map(|bucket| grain.bucket(start(bucket))).collect();
        buckets.retain(|bucket| bucket.faults != 0);
        let with = |bits: u64| {
            buckets
                .iter()
                .filter(|bucket| bucket.faults & bits != 0)
                .map(|bucket| grain.bucket(start(bucket)))
                .collect()
        };
        let measures =
            self.claim.measures.iter().enumerate().map(|(bit, &measure)| (measure, with(1 << (FIRST_MEASURE + bit))));
        Ok(Outcome {
            occupied,
            differing: with(LESS | MORE | VANISHING),
            short: with(LESS),
            surplus: with(MORE),
            measures: measures.collect(),
        })
    }

    fn sql(&self, partial: impl Fn(&Measure) -> Expr) -> String {
        let rollup = self.rollup;
        let sums = rollup
            .measures
            .iter()
            .positions(|measure| rollup.drops_zero_rows && measure.storage == Storage::Value("sum"))
            .collect_vec();
        let read =
            self.claim.measures.iter().copied().chain(rollup.row_count()).chain(sums.clone()).unique().collect_vec();
        let sides = |measure: usize| Sides {
            measure: &rollup.measures[measure],
            column: nth("_m", read.iter().position(|own| *own == measure).unwrap_or_default()),
        };
        let [in_raw, in_rollup] = match rollup.row_count() {
            Some(count) => sides(count).merged(""),
            None => [0, 1].map(|side| on_side(side).apply("max")),
        };
        let mut checks =
            vec![in_raw.clone().with("lessOrEquals", in_rollup.clone()), in_rollup.with("lessOrEquals", in_raw)];
        let nonzero = sums.into_iter().map(|sum| sides(sum).merged("")[1].clone().with("notEquals", Expr::literal(0)));
        checks.push(Expr::either(nonzero).unwrap_or_else(|| Expr::literal(1)));
        checks.extend(self.claim.measures.iter().map(|&measure| sides(measure).agree(rollup.row_count().is_some())));
        let bit = |(bit, check): (usize, Expr)| format!("if({check}, 0, {})", 1_u64 << bit);
        let faults = checks.into_iter().enumerate().map(bit).join(" + ");

        let dimensions = self.claim.dimensions.iter().map(|&dimension| &rollup.dimensions[dimension]);
        let measures = read.iter().map(|&measure| &rollup.measures[measure]);
        let side = |side: u8| ("_side".to_owned(), Expr::literal(side));
        let (bucket, form) = &rollup.bucket;
        let raw = Composed {
            keys: numbered(
                "_k",
                [form.seconds(bucket.clone())].into_iter().chain(dimensions.clone().map(|own| own.expr.clone())),
            ),
            values: [numbered("_m", measures.clone().map(partial)), vec![side(0)]].concat(),
            from: self.raw.sql(),
            filter: rollup.time.within(self.periods).into_iter().chain(rollup.filter.clone()).collect(),
            grouped: true,
        };
        let stored = Composed {
            keys: numbered(
                "_k",
                [rollup.stored_time.seconds()].into_iter().chain(dimensions.map(|own| own.stored.clone())),
            ),
            values: [numbered("_m", measures.map(|own| own.stored.clone())), vec![side(1)]].concat(),
            from: rollup.store.table.sql(),
            filter: rollup.stored_time.within(self.periods).into_iter().chain(rollup.stored_filter.clone()).collect(),
            grouped: false,
        };
        let keys = raw.keys.iter().map(|(name, _)| name).join(", ");
        let groups = format!(
            "SELECT _k0, toUInt64({faults}) AS _faults FROM {} GROUP BY {keys}",
            union([raw.sql(), stored.sql()])
        );
        format!("SELECT _k0 AS start, groupBitOr(_faults) AS faults FROM ({groups}) GROUP BY _k0")
    }
}

fn on_side(side: u8) -> Expr {
    Expr::leaf(Op::Name(vec!["_side".to_owned()])).with("equals", Expr::literal(side))
}

/// One measure of one group, as raw has it and as the rollup has it.
struct Sides<'a> {
    measure: &'a Measure,
    column: Expr,
}

impl Sides<'_> {
    fn merged(&self, combinators: &str) -> [Expr; 2] {
        [0, 1].map(|side| self.measure.storage.merge(combinators, self.column.clone(), Some(on_side(side))))
    }

    /// The states as bytes.
    fn serialised(&self) -> [Expr; 2] {
        self.merged("State").map(|state| state.cast("String"))
    }

    /// `counted` says that the rows of each group are compared too.
    fn agree(&self, counted: bool) -> Expr {
        let aggregate = &self.measure.aggregate;
        let [raw, stored] = self.merged("");
        let plain = aggregate.container != "Map";
        let values = match (aggregate.function.as_str(), aggregate.quantile(), &self.measure.storage) {
            (_, Some(quantile), Storage::State(state)) if plain => self.same_ranks(&quantile, state),
            // Two sets are equal if their union is no larger than either.
            (function, ..) if function.starts_with("uniq") => {
                let union = self.measure.storage.merge("", self.column.clone(), None);
                let tolerance = if function == "uniqExact" { 0.0 } else { 1e-3 };
                let same = |other| if plain { close(&raw, other, tolerance) } else { same_text(&raw, other) };
                same(&stored).with("and", same(&union))
            }
            ("groupUniqArray", ..) if plain => same_text(&raw.apply("arraySort"), &stored.apply("arraySort")),
            // Their result does not show the key, which decides what a merge keeps.
            ("argMin" | "argMax", ..) => {
                self.serialised().into_iter().reduce(|a, b| a.with("equals", b)).unwrap_or(raw)
            }
            ("count", ..) if plain && !aggregate.or_null => raw.with("equals", stored),
            ("sum" | "avg", ..) if plain && (aggregate.function == "avg" || self.is_float()) => {
                close(&raw, &stored, 1e-11)
            }
            ("sum" | "avg" | "sumMap", ..) if self.is_float() || aggregate.function == "avg" => {
                let rounded = |map: Expr| {
                    Expr::call(
                        "replaceRegexpAll",
                        [map.apply("toString"), Expr::string(r"(\.\d{0,6})\d*"), Expr::string(r"\1")],
                    )
                };
                rounded(raw).with("equals", rounded(stored))
            }
            _ => same_text(&raw, &stored),
        };
        match self.weights().filter(|_| !counted) {
            Some(weights) => values.with("and", weights),
            None => values,
        }
    }

    fn is_float(&self) -> bool {
        self.measure.data_type.to_string().contains("Float")
    }

    fn same_ranks(&self, quantile: &Quantile, state: &State) -> Expr {
        let everywhere = self.same_at(&LEVELS, quantile, state);
        if !quantile.algorithm.is_empty() {
            return everywhere;
        }
        // Once the values outnumber a sample, the extremes of two samples have nothing to do with each other.
        let [raw, _] = self.serialised();
        let sampled = raw.apply("length").with("greater", Expr::literal(SAMPLE_SIZE));
        everywhere.with("or", sampled.with("and", self.same_at(&LEVELS[2..LEVELS.len() - 2], quantile, state)))
    }

    /// At each level, the rollup's value lies between raw's values at the levels just below and above.
    fn same_at(&self, levels: &[f64], quantile: &Quantile, state: &State) -> Expr {
        let at = |side, shifts: &[f64]| {
            let shifted = shifts.iter().cartesian_product(levels).map(|(shift, level)| (level + shift).clamp(0.0, 1.0));
            let levels = shifted.map(|level| Expr::literal(format!("{level:.2}"))).collect();
            let wanted = Quantile { levels, plural: true, ..quantile.clone() };
            state.merge_as(&wanted, "", self.column.clone(), Some(on_side(side))).cast("Array(Float64)")
        };
        let noise = quantile.rank_noise();
        let bound = |start: usize| {
            Expr::call("arraySlice", [at(0, &[-noise, noise]), Expr::literal(start + 1), Expr::literal(levels.len())])
        };
        let between = "(x, low, high) -> x BETWEEN low - abs(low) * 1e-5 AND high + abs(high) * 1e-5 OR x = low OR x = high OR isNaN(x) AND isNaN(low)";
        Expr::call("arrayAll", [Expr::literal(between), at(1, &[0.0]), bound(0), bound(levels.len())])
    }

    /// Rows that were loaded twice leave an average or a quantile as it was, but weigh double in a merge. The
    /// number of values is read from the state's bytes.
    fn weights(&self) -> Option<Expr> {
        let Storage::State(state) = &self.measure.storage else { return None };
        let argument = state.arguments.first().filter(|_| self.measure.aggregate.container != "Map")?;
        let weight = match (self.measure.aggregate.function.as_str(), self.measure.aggregate.quantile()) {
            // The count follows the sum, and a flag if values can be NULL. Only a float's sum has rounding in it.
            ("avg", _) if self.is_float() && argument.to_string().contains("Nullable") => "substring(STATE, 10)",
            ("avg", _) if self.is_float() => "substring(STATE, 9)",
            ("avg", _) => "STATE",
            (_, Some(Quantile { algorithm: "", .. })) => "left(STATE, 16)",
            // It ends with pairs of a mean and a weight.
            (_, Some(Quantile { algorithm: "TDigest" | "TDigestWeighted", .. })) => {
                "arraySum(w -> reinterpretAsFloat32(unhex(w)), extractAll(hex(right(STATE, intDiv(length(STATE), 8) * 8)), '.{8}(.{8})'))"
            }
            // Until it is of the third kind, a histogram, it lists its values in the order in which they came.
            (_, Some(Quantile { algorithm: "Timing" | "TimingWeighted", .. })) => {
                "if(length(STATE) > 9 AND match(hex(left(STATE, 2)), '^(01)?03'), STATE, toString(length(STATE)))"
            }
            (_, Some(_)) => "STATE",
            _ => return None,
        };
        let [raw, stored] = self.serialised().map(|state| Expr::literal(weight.replace("STATE", &state.to_string())));
        Some(raw.with("equals", stored))
    }
}

/// Equal, with NULL and NaN as values like any other.
fn same_text(a: &Expr, b: &Expr) -> Expr {
    let text = |value: &Expr| value.clone().apply("tuple").apply("toString");
    text(a).with("equals", text(b))
}

fn close(a: &Expr, b: &Expr, tolerance: f64) -> Expr {
    let [x, y] = [a, b].map(|value| value.clone().apply("toFloat64"));
    let margin = x
        .clone()
        .apply("abs")
        .with("multiply", Expr::literal(format!("{tolerance:e}")))
        .with("plus", Expr::literal("1e-12"));
    let near = x.with("minus", y).apply("abs").with("lessOrEquals", margin);
    near.with("ifNull", Expr::literal(0)).with("or", same_text(a, b))
}
