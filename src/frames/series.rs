//! From rows of (time, labels, values) to a series for each value column and set of labels.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, TimestampNanosecondArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, TimestampNanosecondType};
use arrow::row::{RowConverter, SortField};
use itertools::Itertools;

use super::frame::{Field, Frame, Labels, arrow_fault};
use super::meta::{FrameType, Meta};
use crate::clickhouse::{Kind, MAX_RESULT_BYTES};
use crate::error::{Error, Result};

const MAX_SERIES: usize = 20_000;
/// Of a wide frame, which holds a cell for every series at every time, gaps included.
const MAX_CELLS: usize = 20_000_000;

/// A result's fields by their roles.
pub(super) struct Series {
    pub(super) time: Option<Field>,
    pub(super) labels: Vec<Field>,
    pub(super) values: Vec<Field>,
}

/// The rows that share their labels, in time order.
struct Group {
    labels: Labels,
    rows: Vec<u32>,
}

impl Series {
    /// The first time field is the time. Fields that are neither labels nor values are left out.
    pub(super) fn split(
        fields: &[Field],
        is_label: impl Fn(usize, &Field) -> bool,
        is_value: impl Fn(&Field) -> bool,
    ) -> Self {
        let mut series = Self { time: None, labels: Vec::new(), values: Vec::new() };
        for (position, field) in fields.iter().enumerate() {
            match field.kind {
                Kind::Time if series.time.is_none() => series.time = Some(Field { nullable: false, ..field.clone() }),
                _ if is_label(position, field) => series.labels.push(field.clone()),
                _ if is_value(field) => series.values.push(field.clone()),
                _ => {}
            }
        }
        series.values.sort_by(|a, b| a.name.cmp(&b.name));
        series
    }

    /// One frame with every time once, and nulls in the gaps.
    pub(super) fn wide(&self, meta: &mut Meta) -> Result<Frame> {
        let groups = self.groups(meta)?;
        let stamps = self.stamps();
        let mut times = self.timed_rows().map(|row| stamps[row]).dedup().collect_vec();
        times.sort_unstable();
        times.dedup();
        let series = groups.len() * self.values.len();
        if series.saturating_mul(times.len()) > MAX_CELLS {
            return Err(Error::limit(format!(
                "{series} series at {} times make more than {MAX_CELLS} points. Use a longer interval or fewer series.",
                times.len()
            )));
        }

        let mut columns = vec![Vec::with_capacity(groups.len()); self.values.len()];
        let mut overwritten = 0;
        for group in &groups {
            let mut rows = group.rows.iter().copied().peekable();
            let last_row_at = |time: &i64| {
                let at_time = rows.peeking_take_while(|&row| stamps[row as usize] == *time);
                at_time.reduce(|_, later| {
                    overwritten += 1;
                    later
                })
            };
            let picks: UInt32Array = times.iter().map(last_row_at).collect();
            for (column, value) in columns.iter_mut().zip(&self.values) {
                column.push(Field { nullable: true, ..pick(value, &picks, &group.labels)? });
            }
        }
        if overwritten > 0 {
            meta.warn(format!(
                "{overwritten} rows are hidden by a later row with the same time and labels. \
                 To make a number a label, wrap it in toString()."
            ));
        }
        let array: ArrayRef = Arc::new(TimestampNanosecondArray::from(times));
        let time = self.time.iter().map(|time| Field { array: array.clone(), ..time.clone() });
        Ok(Frame { frame_type: Some(FrameType::TimeSeriesWide), fields: time.chain(columns.concat()).collect() })
    }

    /// A frame for each series, with its own rows only.
    pub(super) fn multi(&self, frame_type: FrameType, meta: &mut Meta) -> Result<Vec<Frame>> {
        let groups = self.groups(meta)?;
        if let Some(group) = groups.iter().find(|group| self.time.is_none() && group.rows.len() > 1) {
            return Err(Error::input(format!(
                "{} rows have the same labels, {:?}, and no time. A rule needs one row for each set of labels.",
                group.rows.len(),
                group.labels
            )));
        }
        let frame = |(value, group): (&Field, &Group)| {
            let picks = UInt32Array::from(group.rows.clone());
            let time = self.time.iter().map(|time| pick(time, &picks, &Labels::new()));
            Ok(Frame {
                frame_type: Some(frame_type),
                fields: time.chain([pick(value, &picks, &group.labels)]).try_collect()?,
            })
        };
        match groups.is_empty() {
            true => Ok(vec![Frame { frame_type: Some(frame_type), fields: Vec::new() }]),
            false => self.values.iter().cartesian_product(&groups).map(frame).collect(),
        }
    }

    fn stamps(&self) -> &[i64] {
        self.time.as_ref().map_or(&[], |time| time.array.as_primitive::<TimestampNanosecondType>().values())
    }

    fn timed_rows(&self) -> impl Iterator<Item = usize> {
        let nulls = self.time.as_ref().and_then(|time| time.array.nulls());
        (0..self.values[0].array.len()).filter(move |&row| nulls.is_none_or(|nulls| nulls.is_valid(row)))
    }

    /// Ordered by their labels' text, column by column.
    fn groups(&self, meta: &mut Meta) -> Result<Vec<Group>> {
        if let Some(untimed) = self.time.as_ref().map(|time| time.array.null_count()).filter(|&count| count > 0) {
            meta.warn(format!("{untimed} rows have NULL for their time and are left out."));
        }
        let mut groups = self.rows_by_labels()?;
        let stamps = self.stamps();
        if !stamps.is_sorted() {
            groups.iter_mut().for_each(|rows| rows.sort_by_key(|&row| stamps[row as usize]));
        }
        let firsts: UInt32Array = groups.iter().map(|rows| rows[0]).collect();
        let texts: Vec<_> = self.labels.iter().map(|label| label_texts(label, &firsts)).try_collect()?;
        let label_bytes = texts.iter().flatten().map(String::len).sum::<usize>()
            + self.labels.iter().map(|label| label.name.len() * groups.len()).sum::<usize>();
        if label_bytes.saturating_mul(self.values.len()) > MAX_RESULT_BYTES / 4 {
            return Err(Error::limit("The labels of these series are too long. Show the result as a table."));
        }
        let texts_of = |group: usize| texts.iter().map(move |texts| &texts[group]);
        let ordered = groups.into_iter().enumerate().sorted_by(|(a, _), (b, _)| texts_of(*a).cmp(texts_of(*b)));
        let names = || self.labels.iter().map(|label| label.name.clone());
        Ok(ordered
            .map(|(group, rows)| Group { labels: names().zip(texts_of(group).cloned()).collect(), rows })
            .collect())
    }

    fn rows_by_labels(&self) -> Result<Vec<Vec<u32>>> {
        let arrays = self.labels.iter().map(|label| label.array.clone()).collect_vec();
        let converter =
            RowConverter::new(arrays.iter().map(|array| SortField::new(array.data_type().clone())).collect());
        let keys = converter.and_then(|converter| converter.convert_columns(&arrays)).map_err(arrow_fault)?;
        let mut positions = HashMap::new();
        let mut groups: Vec<Vec<u32>> = Vec::new();
        for row in self.timed_rows() {
            let key = if arrays.is_empty() { &[] } else { keys.row(row).data() };
            let position = *positions.entry(key).or_insert(groups.len());
            if position == groups.len() {
                if (position + 1) * self.values.len() > MAX_SERIES {
                    return Err(Error::limit(format!(
                        "The result has more than {MAX_SERIES} series. Keep the top groups, or show it as a table."
                    )));
                }
                groups.push(Vec::new());
            }
            groups[position].push(row as u32);
        }
        Ok(groups)
    }
}

fn pick(field: &Field, rows: &UInt32Array, labels: &Labels) -> Result<Field> {
    let mut picked = Field { array: take(&field.array, rows, None).map_err(arrow_fault)?, ..field.clone() };
    picked.labels.extend(labels.clone());
    Ok(picked)
}

/// NULL reads as the empty label, unless that would make two series look alike.
fn label_texts(label: &Field, rows: &UInt32Array) -> Result<Vec<String>> {
    let texts =
        take(&label.array, rows, None).and_then(|picked| cast(&picked, &DataType::Utf8)).map_err(arrow_fault)?;
    let texts: &StringArray = texts.as_string();
    let null = if texts.iter().contains(&Some("")) { "NULL" } else { "" };
    let tidy = |text| if label.kind == Kind::Number { str::strip_suffix(text, ".0").unwrap_or(text) } else { text };
    Ok(texts.iter().map(|text| text.map_or(null, tidy).to_owned()).collect())
}
