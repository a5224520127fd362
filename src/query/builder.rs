//! The builder's stored form.

use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, DisplayFromStr, PickFirst, serde_as};

use super::saved::{Filter, Variables, flag, text};
use super::variables::in_name;
use crate::error::Result;
use crate::sql::TableName;

#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Builder {
    #[serde(deserialize_with = "text")]
    pub database: String,
    #[serde(deserialize_with = "text")]
    pub table: String,
    #[serde(deserialize_with = "text")]
    pub time_column: String,
    #[serde_as(as = "DefaultOnNull")]
    pub measures: Vec<Measure>,
    #[serde_as(as = "DefaultOnNull")]
    pub filters: Vec<Filter>,
    #[serde_as(as = "DefaultOnNull")]
    pub groups: Vec<Group>,
    pub top: Option<Top>,
    #[serde(deserialize_with = "text")]
    pub step: String,
}

impl Builder {
    pub fn table_name(&self, variables: &Variables, default_database: &str) -> Result<TableName> {
        let database = Some(in_name(&self.database, variables)?).filter(|name| !name.is_empty());
        Ok(TableName::new(database.as_deref().unwrap_or(default_database), in_name(&self.table, variables)?))
    }
}

#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    pub aggregate: Aggregate,
    #[serde(deserialize_with = "text", skip_serializing_if = "String::is_empty")]
    pub column: String,
    #[serde_as(as = "Option<PickFirst<(_, DisplayFromStr)>>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percentile: Option<f64>,
    #[serde(deserialize_with = "flag::<_, false>", skip_serializing_if = "std::ops::Not::not")]
    pub exact: bool,
    #[serde_as(as = "DefaultOnNull")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<Filter>,
    #[serde(deserialize_with = "text", skip_serializing_if = "String::is_empty")]
    pub alias: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Aggregate {
    #[default]
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Percentile,
    Distinct,
    /// The rows that match the measure's filters, as a fraction of all rows.
    Share,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Group {
    #[serde(deserialize_with = "text")]
    pub key: String,
    #[serde(deserialize_with = "text")]
    pub alias: String,
}

/// Keeps the groups that rank first over the whole range.
#[serde_as]
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Top {
    /// A number, or a variable.
    #[serde(deserialize_with = "text")]
    pub count: String,
    /// The index of the measure to rank by.
    #[serde_as(as = "DefaultOnNull")]
    pub measure: usize,
    #[serde(deserialize_with = "flag::<_, false>")]
    pub ascending: bool,
}
