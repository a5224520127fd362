//! What an answer says about how it was made: `meta.custom` on its first frame.

use serde::Serialize;

pub use crate::reason::Reason;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Indicator {
    /// A rollup's data, fresh or cached, is part of the answer.
    pub accelerated: bool,
    pub segments: Vec<Segment>,
    pub rollups: Vec<RollupVerdict>,
    /// Why the query was not accelerated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    /// Grafana's interval would fit a rollup if it were a multiple of this many seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_interval_seconds: Option<i64>,
}

/// A part of the range and the table that served it. Times are epoch milliseconds, `to` exclusive; an open end is
/// `None`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Segment {
    pub table: String,
    pub from: Option<i64>,
    pub to: Option<i64>,
    pub cached: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollupVerdict {
    pub table: String,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_rows: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Used,
    Skipped,
    Incompatible,
}

/// Something that the reader of the answer should know.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Note {
    pub code: &'static str,
    /// The answer may not be what the reader expects.
    pub warning: bool,
    pub message: String,
}
