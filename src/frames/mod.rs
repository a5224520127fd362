//! From an answer to the data frames that Grafana reads.
//!
//! A panel gets the shapes that the official ClickHouse plugin gives for the same `format`, because overrides and
//! transformations are built on them. An alert rule gets frames that are typed for Grafana's expressions.

mod alert;
mod encoded;
mod frame;
mod keys;
mod logs;
mod meta;
mod series;

use jiff::tz::TimeZone;

pub use self::encoded::Encoded;
use self::frame::{Field, Frame};
use self::meta::{FrameType, Meta};
use self::series::Series;
use crate::clickhouse::Kind;
use crate::engine::Answer;
use crate::error::{Error, Result};
use crate::query::Format;

/// How an answer is to be shown.
pub struct Presentation {
    pub ref_id: String,
    pub format: Format,
    /// The query as the user means it, before any rewrite.
    pub sql: String,
    pub for_alert: bool,
    /// Where a `Date` has its midnight.
    pub zone: TimeZone,
}

/// One Arrow file for each frame. The first carries the indicator.
pub fn encode(answer: Answer, presentation: &Presentation) -> Result<Vec<Encoded>> {
    let Answer { table, executed_sql, indicator, .. } = answer;
    let mut meta = Meta::of_answer(&table, executed_sql, indicator);
    if table.truncated {
        let cut = format!("The result has more than {} rows, which is the row limit", table.rows());
        if presentation.for_alert {
            return Err(Error::limit(format!("{cut}. A rule is not evaluated on a part of its data.")));
        }
        meta.warn(format!("{cut}. The rest is not shown."));
    }
    let fields = Field::all_of(table, &presentation.zone);
    let frames = match presentation.format {
        _ if presentation.for_alert => alert::frames(fields, presentation, &mut meta)?,
        Format::Table | Format::Trace => vec![Frame::untyped(fields)],
        Format::Logs => vec![Frame::untyped(logs::with_labels(fields)?)],
        Format::TimeSeries | Format::Multi => time_series(fields, presentation, &mut meta)?,
    };
    meta.preferred_visualisation_type = Some(match presentation.format {
        Format::TimeSeries | Format::Multi => "graph",
        Format::Table => "table",
        Format::Logs => "logs",
        Format::Trace => "trace",
    });
    let metas = std::iter::once(meta).chain(std::iter::repeat_with(Meta::default));
    frames.into_iter().zip(metas).map(|(frame, meta)| frame.encode(&presentation.ref_id, meta)).collect()
}

/// What goes with an error, so that the inspector can show the SQL.
pub fn encode_failure(ref_id: &str, sql: String) -> Result<Encoded> {
    Frame::untyped(Vec::new()).encode(ref_id, Meta::of_sql(sql))
}

fn time_series(fields: Vec<Field>, presentation: &Presentation, meta: &mut Meta) -> Result<Vec<Frame>> {
    let multi = presentation.format == Format::Multi;
    if fields.iter().all(|field| field.array.is_empty()) {
        return Ok(vec![Frame::untyped(Vec::new())]);
    }
    // Format 0 shows a numeric key as one more series, and saved panels count on that.
    let keys = if multi { keys::numeric(&presentation.sql, &fields) } else { Vec::new() };
    let is_label = |position, field: &Field| matches!(field.kind, Kind::Text | Kind::Bool) || keys.contains(&position);
    let series = Series::split(&fields, is_label, |field| !multi || field.kind == Kind::Number);
    if series.time.is_none() || series.labels.is_empty() || series.values.is_empty() {
        return Ok(vec![Frame::untyped(fields.into_iter().map(Field::json_as_text).collect())]);
    }
    if multi { series.multi(FrameType::TimeSeriesMulti, meta) } else { Ok(vec![series.wide(meta)?]) }
}
