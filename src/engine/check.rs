//! Comparing an accelerated answer with raw's.

use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::{SortColumn, cast, lexsort_to_indices, take};
use arrow::datatypes::{DataType, Float64Type};
use arrow::error::ArrowError;
use serde::Serialize;

use crate::clickhouse::Table;
use crate::sql::token::tokenize;

/// Floats are summed in another order.
const ROUNDING: f64 = 1e-9;
/// Two sketches of the same values are promised to agree in rank. In value, that is seldom more than this.
const SKETCH_ERROR: f64 = 0.05;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub agrees: bool,
    /// The largest difference between two values, as a share of the greater one.
    pub largest_difference: f64,
    pub accelerated_ms: f64,
    pub raw_ms: f64,
    pub message: String,
}

impl Check {
    pub(super) fn of(accelerated: (&Table, Duration), raw: (&Table, Duration), sql: &str) -> Self {
        let approximate = uses_sketch(sql);
        let (largest_difference, message) = match difference(accelerated.0, raw.0) {
            Ok((difference, _)) if difference <= ROUNDING => (difference, "The answers are the same.".to_owned()),
            Ok((difference, column)) => {
                let cause = if approximate { " The query uses approximate functions." } else { "" };
                (difference, format!("The largest difference is {:.3}%, in {column}.{cause}", difference * 100.0))
            }
            Err(message) => (1.0, message),
        };
        Self {
            agrees: largest_difference <= if approximate { SKETCH_ERROR } else { ROUNDING },
            largest_difference,
            accelerated_ms: accelerated.1.as_secs_f64() * 1e3,
            raw_ms: raw.1.as_secs_f64() * 1e3,
            message,
        }
    }
}

fn uses_sketch(sql: &str) -> bool {
    let is_sketch = |name: &str| {
        ["quantile", "median", "uniq"].iter().any(|family| name.starts_with(family)) && !name.contains("Exact")
    };
    tokenize(sql).is_ok_and(|tokens| tokens.windows(2).any(|call| is_sketch(call[0].text) && call[1].is("(")))
}

/// The largest difference and its column, or how the shapes differ.
fn difference(ours: &Table, raw: &Table) -> Result<(f64, String), String> {
    if ours.rows() != raw.rows() {
        return Err(format!("The answer has {} rows, and raw's has {}.", ours.rows(), raw.rows()));
    }
    let sort = |table| sorted(table).map_err(|error| error.to_string());
    let columns = sort(ours)?.into_iter().zip(sort(raw)?).zip(raw.columns.iter());
    let differences = columns.map(|((ours, raw), column)| (largest(&ours, &raw), column.name.clone()));
    Ok(differences.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default())
}

/// Rows may come in any order. Numbers sort last, since they may differ a little.
fn sorted(table: &Table) -> Result<Vec<ArrayRef>, ArrowError> {
    let mut keys: Vec<_> =
        table.arrays.iter().map(|array| SortColumn { values: array.clone(), options: None }).collect();
    keys.sort_by_key(|key| key.values.data_type().is_numeric());
    let order = lexsort_to_indices(&keys, None)?;
    table.arrays.iter().map(|array| take(array, &order, None)).collect()
}

fn largest(ours: &ArrayRef, raw: &ArrayRef) -> f64 {
    if ours == raw {
        return 0.0;
    }
    let (Some(ours), Some(raw)) = (numbers(ours), numbers(raw)) else { return 1.0 };
    let relative = |pair| match pair {
        (Some(a), Some(b)) if a == b || f64::is_nan(a) && f64::is_nan(b) => 0.0,
        (Some(a), Some(b)) => ((a - b).abs() / a.abs().max(b.abs())).min(1.0),
        (None, None) => 0.0,
        _ => 1.0,
    };
    if ours.len() == raw.len() { ours.iter().zip(&raw).map(relative).fold(0.0, f64::max) } else { 1.0 }
}

/// A column's numbers, also where they are JSON arrays, as `quantiles` gives them.
fn numbers(array: &ArrayRef) -> Option<Float64Array> {
    if array.data_type().is_numeric() {
        return Some(cast(array, &DataType::Float64).ok()?.as_primitive::<Float64Type>().clone());
    }
    let texts = cast(array, &DataType::Utf8).ok()?;
    let lists = texts.as_string::<i32>().iter().map(|json| serde_json::from_str::<Vec<Option<f64>>>(json?).ok());
    Some(lists.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
