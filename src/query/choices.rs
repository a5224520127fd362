//! What the builder offers for a table, with the choices that a rollup can serve marked.

use itertools::Itertools;
use serde::Serialize;

use super::builder::{Aggregate, Measure};
use super::saved::Filter;
use super::schema::{Column, Field, Rollup, Table, key_of};
use super::step::Step;
use crate::sql::Expr;
use crate::sql::Op;

const STEPS: [&str; 12] = ["10s", "30s", "1m", "5m", "10m", "15m", "30m", "1h", "6h", "1d", "1w", "1M"];

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choices {
    columns: Vec<ColumnChoice>,
    time_column: Option<String>,
    /// Those that a rollup stores. A percentile stands for every level.
    measures: Vec<Measure>,
    steps: Vec<StepChoice>,
}

#[derive(Debug, Serialize)]
struct ColumnChoice {
    name: String,
    #[serde(rename = "type")]
    data_type: String,
    kind: &'static str,
    accelerated: bool,
}

#[derive(Debug, Serialize)]
struct StepChoice {
    step: &'static str,
    accelerated: bool,
}

impl Table {
    pub fn choices(&self) -> Choices {
        let stored = self.rollups.iter().flat_map(|rollup| &rollup.measures).filter_map(stored_measure);
        let mut measures: Vec<Measure> = Vec::new();
        for measure in stored.flat_map(|measure| self.with_derived(measure)) {
            if !measures.contains(&measure) {
                measures.push(measure);
            }
        }
        let fits = |step| Step::parse(step).is_ok_and(|step| self.rollups.iter().any(|rollup| serves(rollup, step)));
        let inner = self.inner_dimensions();
        Choices {
            columns: self.columns.iter().chain(&inner).map(|column| self.column_choice(column)).collect(),
            time_column: self.time_column().map(|column| column.name.clone()),
            measures,
            steps: STEPS.into_iter().map(|step| StepChoice { step, accelerated: fits(step) }).collect(),
        }
    }

    /// The values inside maps that rollups group by, each named by its key.
    pub fn inner_dimensions(&self) -> Vec<Column> {
        let keys = self.rollups.iter().flat_map(|rollup| &rollup.dimensions).filter_map(key_of).unique();
        let inner = keys.filter(|key| self.column(key).is_none());
        inner.filter_map(|key| Some(Column { data_type: self.field(&key)?.data_type, name: key })).collect()
    }

    fn column_choice(&self, column: &Column) -> ColumnChoice {
        let is_time = self.rollups.iter().any(|rollup| rollup.time_column.as_ref() == Some(&column.name));
        let kind = match column.data_type.base().name.as_str() {
            _ if is_time || column.data_type.is_temporal() => "time",
            _ if column.data_type.is_number() => "number",
            "Map" => "map",
            "String" | "FixedString" | "Enum8" | "Enum16" | "UUID" | "IPv4" | "IPv6" => "text",
            _ => "other",
        };
        let accelerated = is_time || self.field(&column.name).is_some_and(|field| self.is_dimension(&field));
        ColumnChoice { name: column.name.clone(), data_type: column.data_type.to_string(), kind, accelerated }
    }

    /// A stored measure, and what follows from it and the count.
    fn with_derived(&self, measure: Measure) -> Vec<Measure> {
        let beside = |wanted: &Measure| {
            self.rollups.iter().any(|rollup| {
                let stored: Vec<_> = rollup.measures.iter().filter_map(stored_measure).collect();
                stored.contains(&measure) && stored.contains(wanted)
            })
        };
        let counted = beside(&Measure::default());
        let never_null = self.field(&measure.column).is_some_and(|field| !field.data_type.is_nullable());
        let derived = match measure.aggregate {
            Aggregate::Count if counted && !measure.filters.is_empty() => Some(Aggregate::Share),
            Aggregate::Sum if counted && never_null && measure.filters.is_empty() => Some(Aggregate::Avg),
            _ => None,
        };
        let derived = derived.map(|aggregate| Measure { aggregate, ..measure.clone() });
        [measure].into_iter().chain(derived).collect()
    }
}

fn serves(rollup: &Rollup, step: Step) -> bool {
    rollup.grain_seconds.filter(|&grain| grain > 0).is_some_and(|grain| match step {
        Step::Seconds(seconds) => seconds % grain == 0,
        Step::Calendar(..) => 86_400 % grain == 0,
    })
}

/// The builder's measure that an aggregate in a view stands for.
fn stored_measure(expr: &Expr) -> Option<Measure> {
    let (function, arguments) = expr.as_call()?;
    let (function, arguments, condition) = match (function.strip_suffix("If"), arguments) {
        (Some(function), [arguments @ .., condition]) => (function, arguments, Some(condition)),
        (_, [argument]) if function == "sum" && equality(argument).is_some() => ("count", &[][..], Some(argument)),
        _ => (function, arguments, None),
    };
    let aggregate = match function {
        "count" => Aggregate::Count,
        "sum" => Aggregate::Sum,
        "avg" => Aggregate::Avg,
        "min" => Aggregate::Min,
        "max" => Aggregate::Max,
        _ if quantile_sketch(function).is_some() => Aggregate::Percentile,
        _ if function.starts_with("uniq") => Aggregate::Distinct,
        _ => return None,
    };
    let column = match arguments {
        [] => String::new(),
        [argument] => key_of(argument)?,
        _ => return None,
    };
    let filters = condition.into_iter().map(equality).collect::<Option<_>>()?;
    Some(Measure { aggregate, column, exact: function.ends_with("Exact"), filters, ..Measure::default() })
}

/// `key = value`, also when it is converted to a number.
fn equality(expr: &Expr) -> Option<Filter> {
    match expr.as_call()? {
        (function, [inner]) if function.starts_with("toUInt") || function.starts_with("toInt") => equality(inner),
        ("equals", [key, value]) => {
            let value = value.as_string().or_else(|| value.as_literal().map(str::to_owned))?;
            Some(Filter { key: key_of(key)?, operator: "=".to_owned(), value, ..Filter::default() })
        }
        _ => None,
    }
}

/// What follows `quantile` in the name of a sketch of one column.
fn quantile_sketch(function: &str) -> Option<&str> {
    let algorithm = ["quantiles", "quantile", "median"].iter().find_map(|family| function.strip_prefix(family))?;
    ["", "TDigest", "DD", "BFloat16", "Timing"].contains(&algorithm).then_some(algorithm)
}

/// The function and parameters of each aggregate that a rollup keeps of the field alone.
fn stored_of<'a>(table: &'a Table, field: &'a Field) -> impl Iterator<Item = (&'a str, &'a [Expr])> {
    table.rollups.iter().flat_map(|rollup| &rollup.measures).filter_map(|measure| {
        let Op::Call { name, params } = &measure.op else { return None };
        let (name, arguments) = match name.strip_suffix("If") {
            Some(name) => (name, measure.args.split_last()?.1),
            None => (name.as_str(), &measure.args[..]),
        };
        (table.field(&key_of(arguments.iter().exactly_one().ok()?)?)? == *field).then_some((name, &params[..]))
    })
}

/// The name and parameters of an approximate distinct count: the sketch that a rollup keeps of the field, if any.
pub(super) fn distinct_function(table: &Table, field: &Field) -> (String, String) {
    const SKETCHES: [&str; 5] = ["uniq", "uniqCombined", "uniqCombined64", "uniqHLL12", "uniqTheta"];
    let (name, params) = stored_of(table, field).find(|(name, _)| SKETCHES.contains(name)).unwrap_or(("uniq", &[]));
    (name.to_owned(), if params.is_empty() { String::new() } else { format!("({})", params.iter().join(", ")) })
}

/// The same for a percentile. The planner answers plain `quantile` from a t-digest, but not from the other sketches.
pub(super) fn percentile_function(table: &Table, field: &Field, level: f64) -> (String, String) {
    let stored = stored_of(table, field).find_map(|(name, params)| Some((quantile_sketch(name)?, params)));
    match stored {
        Some(("DD", [accuracy, ..])) => ("quantileDD".to_owned(), format!("({accuracy}, {level})")),
        Some((sketch @ ("BFloat16" | "Timing"), _)) => (format!("quantile{sketch}"), format!("({level})")),
        _ => ("quantile".to_owned(), format!("({level})")),
    }
}
