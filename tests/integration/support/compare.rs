//! Whether an answer is raw's: floats may differ by rounding, and approximate columns within their bounds.

use serde_json::Value;

use super::bounds::{self, Side};
use super::{Answer, Frame};

const FLOAT64_ROUNDING: f64 = 1e-9;
const FLOAT32_ROUNDING: f64 = 1e-5;

pub(crate) fn exactly(answer: &Answer, raw: &Answer, ordered: bool) -> Result<(), String> {
    same_shape(answer, raw)?;
    for (frame, raw) in answer.frames.iter().zip(&raw.frames) {
        let key = if ordered { Vec::new() } else { sort_key(raw, &[]) };
        for (row, raw_row) in sorted(frame, &key).iter().zip(sorted(raw, &key)) {
            if !(0..row.len()).all(|column| close(&row[column], &raw_row[column], rounding(raw, column))) {
                return Err(format!("{} is {} in raw", Value::from(row.clone()), Value::from(raw_row)));
            }
        }
    }
    Ok(())
}

/// Rows are matched by their exact columns, since an approximate one may order them otherwise.
/// `run` answers the SQL of a bound from raw.
pub(crate) fn within_bounds(
    answer: &Answer,
    raw: &Answer,
    columns: &[String],
    run: impl Fn(String) -> Answer,
) -> Result<(), String> {
    same_shape(answer, raw)?;
    let [low, high] = [Side::Low, Side::High].map(|side| run(bounds::rewrite(raw.executed_sql(), side)));
    for (index, frame) in answer.frames.iter().enumerate() {
        let key = sort_key(frame, columns);
        let [rows, raw, low, high] = [answer, raw, &low, &high].map(|each| sorted(&each.frames[index], &key));
        for (at, row) in rows.iter().enumerate() {
            for (column, field) in frame.fields.iter().enumerate() {
                let (cell, exact) = (&row[column], &raw[at][column]);
                let (low, high) = (&low[at][column], &high[at][column]);
                let tolerated = columns.contains(&field.name) && between(cell, low, high);
                if !tolerated && !close(cell, exact, rounding(frame, column)) {
                    let row = Value::from(row.clone());
                    return Err(format!("{} in {row} is {exact} in raw, with bounds {low} and {high}", field.name));
                }
            }
        }
    }
    Ok(())
}

fn same_shape(answer: &Answer, raw: &Answer) -> Result<(), String> {
    let shape = |answer: &Answer| -> Vec<String> {
        let fields = answer.frames.iter().flat_map(|frame| frame.fields.iter().map(move |field| (frame, field)));
        fields
            .map(|(frame, field)| {
                format!("{}.{} {:?}: {} of {}", frame.name, field.name, field.labels, field.values.len(), field.kind)
            })
            .chain([format!("{} frames", answer.frames.len())])
            .collect()
    };
    let (ours, theirs) = (shape(answer), shape(raw));
    if ours == theirs { Ok(()) } else { Err(format!("the fields are {ours:#?}, and in raw {theirs:#?}")) }
}

/// The exact columns, floats last, since rounding may order those otherwise.
fn sort_key(frame: &Frame, approximate: &[String]) -> Vec<usize> {
    let mut key: Vec<usize> = (0..frame.fields.len()).collect();
    key.retain(|&column| !approximate.contains(&frame.fields[column].name));
    key.sort_by_key(|&column| frame.fields[column].kind.contains("float"));
    key
}

fn sorted(frame: &Frame, key: &[usize]) -> Vec<Vec<Value>> {
    let text = |cell: &Value| match cell.as_f64() {
        Some(float) if cell.is_f64() => format!("{float:.6e}"),
        Some(whole) => format!("{whole:.6e} {cell}"),
        None => cell.to_string(),
    };
    let mut rows = frame.rows();
    rows.sort_by_cached_key(|row| key.iter().map(|&column| text(&row[column])).collect::<Vec<_>>());
    rows
}

/// Grafana writes a whole float as an integer, so the field's type says whether rounding is allowed.
fn rounding(frame: &Frame, column: usize) -> f64 {
    match frame.fields[column].kind.trim_start_matches('*') {
        "float32" => FLOAT32_ROUNDING,
        "float64" | "json.RawMessage" => FLOAT64_ROUNDING,
        _ => 0.0,
    }
}

fn close(a: &Value, b: &Value, rounding: f64) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if rounding > 0.0 => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            (a - b).abs() <= rounding * a.abs().max(b.abs()).max(1e-3)
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| close(a, b, rounding)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| close(a, b, rounding))
        }
        _ => a == b,
    }
}

/// An expression around the aggregate may swap the bounds.
fn between(cell: &Value, low: &Value, high: &Value) -> bool {
    if let Some(cells) = cell.as_array() {
        let complete = low.as_array().is_some_and(|low| low.len() == cells.len());
        return complete && cells.iter().enumerate().all(|(index, cell)| between(cell, &low[index], &high[index]));
    }
    let [Some(x), Some(a), Some(b)] = [cell, low, high].map(Value::as_f64) else { return false };
    let slack = FLOAT32_ROUNDING * x.abs();
    (a.min(b) - slack..=a.max(b) + slack).contains(&x)
}
