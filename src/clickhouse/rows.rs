//! Small results as Rust values.

use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Map, Value};

use super::failure::unreadable;
use crate::error::{Error, Result};
use crate::sql::types::Type;

/// It names the types, so quoted integers can be told from strings where the user may not turn quoting off.
pub(super) const FORMAT: &str = "JSONCompactEachRowWithNamesAndTypes";

/// The name and type of each column.
pub(super) fn head(body: &[u8]) -> Result<Vec<(String, String)>> {
    let mut lines = body.split(|&byte| byte == b'\n').map(String::from_utf8_lossy);
    let mut line = || {
        serde_json::from_str::<Vec<String>>(&lines.next().unwrap_or_default())
            .map_err(|_| unreadable("it does not begin with the names and types of its columns"))
    };
    Ok(line()?.into_iter().zip(line()?).collect())
}

pub(super) fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<Vec<T>> {
    let columns: Vec<_> = head(body)?.into_iter().map(|(name, text)| (name, Quoted::of(&Type::parse(&text)))).collect();
    let text = String::from_utf8_lossy(body);
    // Totals and extremes follow an empty line.
    let text = text.split_once("\n\n").map_or(&*text, |(rows, _)| rows);
    let row = |values: serde_json::Result<Vec<Value>>| {
        let fields = columns.iter().zip(values.map_err(unreadable)?).map(|((name, quoted), mut value)| {
            quoted.unquote(&mut value);
            (name.clone(), value)
        });
        T::deserialize(fields.collect::<Map<_, _>>())
            .map_err(|error| Error::internal(format!("A row from ClickHouse is not as expected: {error}.")))
    };
    Deserializer::from_str(text).into_iter().skip(2).map(row).collect()
}

/// Where in a value 64-bit integers are.
enum Quoted {
    Nowhere,
    Here,
    InEach(Box<Quoted>),
    InElements(Vec<(String, Quoted)>),
}

impl Quoted {
    fn of(full: &Type) -> Self {
        let base = full.base();
        let of = |text: &str| Self::of(&Type::parse(text));
        match (base.name.as_str(), base.args.last()) {
            ("Int64" | "UInt64", _) => Self::Here,
            ("Array" | "Map", Some(item)) => Self::InEach(Box::new(of(item))),
            ("Tuple", _) => {
                let elements = base.args.iter().map(|text| super::column::element(text).unwrap_or((None, text)));
                Self::InElements(elements.map(|(name, text)| (name.unwrap_or_default(), of(text))).collect())
            }
            _ => Self::Nowhere,
        }
    }

    fn unquote(&self, value: &mut Value) {
        match (self, value) {
            (Self::Here, value) => {
                if let Some(number) = value.as_str().and_then(|digits| digits.parse().ok()) {
                    *value = Value::Number(number);
                }
            }
            (Self::InEach(item), Value::Array(items)) => items.iter_mut().for_each(|value| item.unquote(value)),
            (Self::InEach(item), Value::Object(items)) => items.values_mut().for_each(|value| item.unquote(value)),
            (Self::InElements(elements), tuple) => {
                for (position, (name, element)) in elements.iter().enumerate() {
                    if let Some(value) = if tuple.is_array() { tuple.get_mut(position) } else { tuple.get_mut(name) } {
                        element.unquote(value);
                    }
                }
            }
            _ => {}
        }
    }
}
