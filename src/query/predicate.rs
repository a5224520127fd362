//! A filter as a SQL condition. Its values become literals of the column's type, and never anything else.

use itertools::Itertools;

use super::saved::Filter;
use super::schema::{Field, is_date};
use super::template::Template;
use crate::error::{Error, Result};
use crate::sql::quote;
use crate::sql::token::unquote;
use crate::sql::types::Type;

impl Filter {
    /// The operator in one spelling.
    pub(super) fn comparison(&self) -> String {
        let operator = self.operator.split_whitespace().join(" ").to_ascii_uppercase();
        match operator.as_str() {
            "" | "==" => "=",
            "<>" => "!=",
            "=|" => "IN",
            "!=|" => "NOT IN",
            "REGEXP" => "=~",
            "NOT REGEXP" => "!~",
            other => other,
        }
        .to_owned()
    }

    /// The values of "one of". The official plugin's `IN` has them all in `value`, as `('a', 'b')` or `1, 2`.
    pub(super) fn members(&self) -> Result<Vec<String>> {
        if !self.values.is_empty() {
            return Ok(self.values.clone());
        }
        if self.operator.trim_end().ends_with('|') {
            return Ok(vec![self.value.clone()]);
        }
        let list = self.value.trim();
        let template = Template::new(list.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(list))?;
        let parts = template.split(template.all()).into_iter();
        let members = parts.map(|part| template.pieces[part].iter().map(|piece| piece.text).collect::<String>());
        let bare =
            |member: &str| member.starts_with('\'').then(|| unquote(member)).flatten().unwrap_or(member.to_owned());
        Ok(members.map(|member| bare(member.trim())).collect())
    }

    pub fn predicate(&self, field: &Field, qualifier: Option<&str>) -> Result<String> {
        let column = field.sql(qualifier);
        let as_text = if field.is_text() { column.clone() } else { format!("toString({column})") };
        // A value in JSON has no type of its own.
        let untyped = matches!(field.data_type.base().name.as_str(), "Dynamic" | "Variant");
        let comparable = if untyped { &as_text } else { &column };
        let typed = |value: &str| literal(value, &field.data_type).ok_or_else(|| self.mistyped(value, field));
        let operator = self.comparison();
        Ok(match operator.as_str() {
            "<" | "<=" | ">" | ">=" if untyped && is_number(&self.value) => {
                format!("toFloat64OrNull({as_text}) {operator} {}", self.value)
            }
            "=" | "!=" | "<" | "<=" | ">" | ">=" => format!("{comparable} {operator} {}", typed(&self.value)?),
            "IN" | "NOT IN" => {
                let members: Vec<_> = self.members()?.iter().map(|member| typed(member)).try_collect()?;
                if members.is_empty() {
                    return Err(Error::input(format!("The filter on {} has no values.", self.key)));
                }
                // Unlike `=`, `IN` does not read a string as an array, map or tuple.
                let composite = matches!(field.data_type.base().name.as_str(), "Array" | "Map" | "Tuple");
                format!("{} {operator} ({})", if composite { &as_text } else { comparable }, members.join(", "))
            }
            "=~" => format!("match({as_text}, {})", quote::string(&self.value)),
            "!~" => format!("NOT match({as_text}, {})", quote::string(&self.value)),
            "LIKE" | "NOT LIKE" | "ILIKE" | "NOT ILIKE" => {
                format!("{as_text} {operator} {}", quote::string(&self.value))
            }
            "IS NULL" | "IS NOT NULL" => format!("{column} {operator}"),
            _ => {
                let Self { key, operator, .. } = self;
                return Err(Error::input(format!("The filter on {key} has an operator that is not known: {operator}")));
            }
        })
    }

    fn mistyped(&self, value: &str, field: &Field) -> Error {
        Error::input(format!("The filter on {} needs a {}, but has \"{value}\".", self.key, field.data_type.base()))
    }
}

fn is_number(value: &str) -> bool {
    value.parse::<f64>().is_ok_and(f64::is_finite)
}

/// ClickHouse reads a string as the type that it is compared with. That is exact where a number is not: the number
/// `0.1` equals no `Float32`.
fn literal(value: &str, data_type: &Type) -> Option<String> {
    let (base, trimmed) = (data_type.base(), value.trim());
    Some(match base.name.as_str() {
        "Bool" => match trimmed.to_ascii_lowercase().as_str() {
            "true" | "1" => "true".to_owned(),
            "false" | "0" => "false".to_owned(),
            _ => return None,
        },
        _ if base.is_number() && !is_number(trimmed) => return None,
        "Float64" => trimmed.to_owned(),
        _ if base.integer_bits().is_some_and(|bits| bits <= 64) => {
            trimmed.parse::<i128>().map_or_else(|_| trimmed.to_owned(), |integer| integer.to_string())
        }
        _ if base.is_number() => quote::string(trimmed),
        _ if base.is_temporal() && !is_date(&base) => instant(trimmed).unwrap_or_else(|| quote::string(trimmed)),
        _ => quote::string(value),
    })
}

/// A click on a table's cell filters by epoch milliseconds, and people paste RFC 3339.
fn instant(value: &str) -> Option<String> {
    let epoch = value.parse::<i64>().ok().filter(|_| value.len() > 11);
    let ms = epoch.or_else(|| value.parse::<jiff::Timestamp>().ok().map(|time| time.as_millisecond()))?;
    Some(if ms % 1000 == 0 { format!("toDateTime({})", ms / 1000) } else { format!("fromUnixTimestamp64Milli({ms})") })
}
