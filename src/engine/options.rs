//! What an admin can set about acceleration. It is read from the data source's `jsonData`.

use serde::Deserialize;
use serde_json::Value;

use crate::coverage::Policy;
use crate::error::{Error, Result};
use crate::sql::TableName;
use crate::time::{Interval, Intervals, Nanos, Zone, nanos};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Options {
    pub mode: Mode,
    /// The share of one core's time that watching and proving may take.
    pub proof_budget: f64,
    pub cache_bytes: u64,
    excluded: Vec<String>,
    declared: Vec<(String, Interval)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    On,
    Off,
    /// Answer from raw, and report whether the rollups would have agreed.
    Shadow,
}

impl Default for Options {
    fn default() -> Self {
        Self { mode: Mode::On, proof_budget: 0.1, cache_bytes: 128 << 20, excluded: Vec::new(), declared: Vec::new() }
    }
}

impl Policy for Options {
    fn excludes(&self, table: &TableName) -> bool {
        self.excluded.iter().any(|name| TableName::parse(name, &table.database) == *table)
    }

    fn declared(&self, table: &TableName) -> Intervals {
        let own = self.declared.iter().filter(|(name, _)| TableName::parse(name, &table.database) == *table);
        own.map(|(_, interval)| *interval).collect()
    }
}

impl TryFrom<Value> for Options {
    type Error = Error;

    fn try_from(json: Value) -> Result<Self> {
        let defaults = Self::default();
        let mode = match text(&json["accelerationMode"]).map(|mode| mode.to_lowercase()).as_deref() {
            None | Some("on" | "true") => Mode::On,
            // YAML reads a bare `off` as false.
            Some("off" | "false") => Mode::Off,
            Some("shadow") => Mode::Shadow,
            Some(other) => return Err(Error::input(format!("accelerationMode is {other}, not on, off or shadow."))),
        };
        let excluded = match &json["excludedRollups"] {
            Value::Array(names) => names.iter().filter_map(text).collect(),
            names => text(names).iter().flat_map(|names| names.split(',')).map(str::to_owned).collect(),
        };
        let declared = match &json["declaredCoverage"] {
            Value::Array(entries) => entries.iter().filter_map(declaration).collect::<Result<_>>()?,
            Value::Null => Vec::new(),
            _ => return Err(Error::input("declaredCoverage must be a list of {table, from, to}.")),
        };
        Ok(Self {
            mode,
            proof_budget: amount(&json, "proofBudgetPercent")?.map_or(defaults.proof_budget, |percent| percent / 100.0),
            cache_bytes: amount(&json, "cacheMegabytes")?
                .map_or(defaults.cache_bytes, |size| (size * 1048576.0) as u64),
            excluded,
            declared,
        })
    }
}

/// A value as typed, unless it is left empty.
fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    (!value.is_null() && !text.is_empty()).then_some(text)
}

fn amount(json: &Value, key: &str) -> Result<Option<f64>> {
    let parse = |text: String| {
        let number = text.trim_end_matches(['%', ' ']).parse().ok().filter(|number| (0.0..=1e6).contains(number));
        number.ok_or_else(|| Error::input(format!("{key} is {text}, not a number from 0 to 1000000.")))
    };
    text(&json[key]).map(parse).transpose()
}

fn declaration(entry: &Value) -> Option<Result<(String, Interval)>> {
    let table = text(&entry["table"])?;
    let end = |key: &str, open: Nanos| {
        let Some(time) = text(&entry[key]) else { return Ok(open) };
        let at = time.parse().ok().map(nanos).or_else(|| Zone::UTC.instant(time.parse().ok()?));
        at.ok_or_else(|| {
            Error::input(format!(
                "The declared coverage of {table} has {key} {time}, not a time like 2026-01-31T00:00:00Z."
            ))
        })
    };
    let interval = end("from", Nanos::MIN).and_then(|from| Ok(Interval::new(from, end("to", Nanos::MAX)?)));
    Some(interval.map(|interval| (table, interval)))
}
