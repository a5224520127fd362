//! Tables and rollups as the editor and the command line show them.

use serde::Serialize;

use crate::reason::Reason;

#[derive(Debug, Clone, Serialize)]
pub struct TableSummary {
    pub engine: String,
    pub columns: Vec<ColumnSummary>,
    pub rollups: Vec<RollupSummary>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ColumnSummary {
    pub name: String,
    pub r#type: String,
}

/// Expressions are over the columns of `source`.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollupSummary {
    pub table: String,
    pub source: String,
    pub time_column: Option<String>,
    pub grain: String,
    /// The length of a bucket. Months have none.
    pub grain_seconds: Option<i64>,
    /// The zone by whose clocks buckets start.
    pub time_zone: Option<String>,
    pub dimensions: Vec<String>,
    pub measures: Vec<String>,
    pub filter: Option<String>,
    /// What has been proven so far for some query, or declared.
    pub coverage: Vec<Period>,
    pub refusal: Option<Reason>,
    pub refused_columns: Vec<RefusedColumn>,
}

/// In epoch milliseconds.
#[derive(Debug, Clone, Serialize)]
pub struct Period {
    pub from: i64,
    pub to: i64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RefusedColumn {
    pub column: String,
    pub reason: Reason,
}
