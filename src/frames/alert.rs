//! Frames for an alert rule: typed, in time order, and told apart by labels alone.

use super::frame::{Field, Frame};
use super::meta::{FrameType, Meta};
use super::series::Series;
use super::{Presentation, keys};
use crate::clickhouse::Kind;
use crate::error::{Error, Result};
use crate::query::Format;

pub(super) fn frames(fields: Vec<Field>, presentation: &Presentation, meta: &mut Meta) -> Result<Vec<Frame>> {
    let keys = keys::numeric(&presentation.sql, &fields);
    let has_number = fields.iter().any(|field| field.kind == Kind::Number);
    let value_kind = if has_number { Kind::Number } else { Kind::Bool };
    let is_label =
        |position, field: &Field| ![value_kind, Kind::Time].contains(&field.kind) || keys.contains(&position);
    let mut series = Series::split(&fields, is_label, |field| field.kind == value_kind);
    if series.values.is_empty() {
        return Err(Error::input("A rule needs a numeric column, and this query has none."));
    }
    if series.values.len() > 1 {
        let mut name = "column".to_owned();
        while series.labels.iter().any(|label| label.name == name) {
            name.push('_');
        }
        for value in &mut series.values {
            value.labels.insert(name.clone(), value.name.clone());
        }
    }
    let Some(time) = &series.time else { return series.multi(FrameType::NumericMulti, meta) };
    // Saved rules count on the nulls in a wide frame's gaps.
    let has_rows = time.array.null_count() < time.array.len();
    if presentation.format == Format::TimeSeries && !series.labels.is_empty() && has_rows {
        return Ok(vec![series.wide(meta)?]);
    }
    series.multi(FrameType::TimeSeriesMulti, meta)
}
