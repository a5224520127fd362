//! The query as Grafana stores and sends it, whichever plugin saved it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_with::{DefaultOnError, DefaultOnNull, serde_as};

use super::builder::Builder;
use crate::error::{Error, Result};

#[serde_as]
#[derive(Debug, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    #[serde_as(as = "DefaultOnNull")]
    pub raw_sql: String,
    #[serde_as(as = "DefaultOnNull")]
    pub editor_type: String,
    /// Read only when it is used, so that a leftover cannot fail a SQL query.
    pub builder: Option<Value>,
    pub format: Format,
    pub acceleration: Acceleration,
    #[serde(deserialize_with = "flag::<_, true>")]
    pub cache: bool,
    #[serde(deserialize_with = "flag::<_, false>")]
    pub snap_interval: bool,
    #[serde_as(as = "DefaultOnError")]
    pub meta: Meta,
    #[serde_as(as = "DefaultOnNull")]
    #[serde(alias = "adHocFilters")]
    pub adhoc_filters: Vec<Filter>,
    #[serde_as(as = "DefaultOnNull")]
    pub variables: Variables,
    /// What `$__table` stands for.
    #[serde_as(as = "DefaultOnError")]
    pub table: String,
    /// What `$__column` stands for.
    #[serde_as(as = "DefaultOnError")]
    pub column: String,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            raw_sql: String::new(),
            editor_type: String::new(),
            builder: None,
            format: Format::default(),
            acceleration: Acceleration::default(),
            cache: true,
            snap_interval: false,
            meta: Meta::default(),
            adhoc_filters: Vec::new(),
            variables: Variables::new(),
            table: String::new(),
            column: String::new(),
        }
    }
}

impl Query {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).map_err(|error| Error::input(format!("The query cannot be read: {error}.")))
    }

    pub fn from_sql(sql: impl Into<String>) -> Self {
        Self { raw_sql: sql.into(), ..Self::default() }
    }

    /// The builder, if it is what defines this query. The official plugin's builder queries run by their `rawSql`.
    pub fn active_builder(&self) -> Result<Option<Builder>> {
        let builds = self.editor_type == "builder" || (self.editor_type.is_empty() && self.raw_sql.trim().is_empty());
        let builder = self.builder.as_ref().filter(|_| builds).map(Builder::deserialize).transpose();
        builder.map_err(|error| Error::input(format!("The query's builder cannot be read: {error}.")))
    }

    /// A new query, with nothing to run yet.
    pub fn is_empty(&self) -> bool {
        match self.active_builder() {
            Ok(Some(builder)) => builder.table.is_empty(),
            Ok(None) => self.raw_sql.trim().is_empty(),
            Err(_) => false,
        }
    }

    /// The viewer's time zone, if the query names one.
    pub fn timezone(&self) -> Option<&str> {
        match self.meta.timezone.as_deref()?.trim() {
            "" | "browser" => None,
            "utc" => Some("UTC"),
            name => Some(name),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub timezone: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub enum Format {
    #[default]
    TimeSeries,
    Table,
    Logs,
    Trace,
    Multi,
}

impl From<Value> for Format {
    /// The official plugin has saved other numbers too, such as 256 for "auto", and reads them as time series.
    fn from(value: Value) -> Self {
        match scalar(value).unwrap_or_default().trim().to_ascii_lowercase().as_str() {
            "1" | "table" => Self::Table,
            "2" | "logs" | "log" => Self::Logs,
            "3" | "traces" | "trace" => Self::Trace,
            "4" | "multi" => Self::Multi,
            _ => Self::TimeSeries,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "Value")]
pub enum Acceleration {
    /// Use a rollup where it is cheaper than raw.
    #[default]
    Auto,
    /// Use a valid rollup whatever it costs.
    Always,
    /// Send the SQL as written, with no cache.
    Off,
}

impl TryFrom<Value> for Acceleration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        // YAML reads an unquoted `off` as false.
        match scalar(value)?.trim().to_ascii_lowercase().as_str() {
            "" | "auto" | "true" => Ok(Self::Auto),
            "always" => Ok(Self::Always),
            "off" | "false" => Ok(Self::Off),
            other => Err(format!("acceleration is \"{other}\", but must be auto, always or off")),
        }
    }
}

/// A condition on one column: an ad hoc filter, or a filter of the builder.
#[serde_as]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    #[serde(deserialize_with = "text")]
    pub key: String,
    #[serde(deserialize_with = "text")]
    pub operator: String,
    #[serde(deserialize_with = "text")]
    pub value: String,
    #[serde(deserialize_with = "texts", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    /// `OR` between this ad hoc filter and the next, as older dashboards may have it.
    #[serde(deserialize_with = "text", skip_serializing)]
    pub condition: String,
}

/// The dashboard's variables by name. A reference with a format, `${site:csv}`, has its own entry, `site:csv`.
pub type Variables = BTreeMap<String, Variable>;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub value: Selection,
    #[serde(deserialize_with = "flag::<_, false>")]
    pub all: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub enum Selection {
    One(String),
    Many(Vec<String>),
}

impl Selection {
    pub fn values(&self) -> &[String] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

impl Default for Selection {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl TryFrom<Value> for Selection {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Null => Ok(Self::default()),
            Value::Array(values) => values.into_iter().map(scalar).collect::<Result<_, _>>().map(Self::Many),
            value => scalar(value).map(Self::One),
        }
    }
}

fn scalar(value: Value) -> Result<String, String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Object(_) => Err(format!("{value} is not a single value")),
    }
}

/// Text that may have been saved as a number, a boolean or null.
pub(super) fn text<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    scalar(Value::deserialize(json)?).map_err(serde::de::Error::custom)
}

fn texts<'de, D: Deserializer<'de>>(json: D) -> Result<Vec<String>, D::Error> {
    Ok(Selection::deserialize(json)?.values().to_vec())
}

pub(super) fn flag<'de, D: Deserializer<'de>, const DEFAULT: bool>(json: D) -> Result<bool, D::Error> {
    match text(json)?.to_ascii_lowercase().as_str() {
        "" => Ok(DEFAULT),
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        other => Err(serde::de::Error::custom(format!("\"{other}\" is neither true nor false"))),
    }
}
