//! ClickHouse's type names, as the server prints them.

use std::fmt;

use super::cursor::{Cursor, Parsed};
use super::token::unquote;

/// A type such as `Nullable(DateTime64(3, 'UTC'))`: a name and the text of each argument.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Type {
    pub name: String,
    pub args: Vec<String>,
}

impl Type {
    /// Text that is not a type's name becomes a type of that name, which nothing matches.
    pub fn parse(text: &str) -> Self {
        Self::read(text).unwrap_or_else(|_| Self::named(text))
    }

    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), args: Vec::new() }
    }

    fn read(text: &str) -> Parsed<Self> {
        let mut cursor = Cursor::new(text)?;
        let name = cursor.identifier()?;
        let mut args = Vec::new();
        if cursor.eat("(") && !cursor.at(")") {
            args = cursor.comma_list(|cursor| {
                let start = cursor.start();
                while !cursor.at_any(&[",", ")"]) {
                    cursor.skip()?;
                }
                Ok(text[cursor.since(start)].to_owned())
            })?;
        }
        Ok(Self { name, args })
    }

    /// The argument at `index`, read as a type.
    pub fn arg(&self, index: usize) -> Option<Self> {
        self.args.get(index).map(|text| Self::parse(text))
    }

    /// Without the wrappers that say only how values are stored or merged.
    pub fn logical(&self) -> Self {
        match (self.name.as_str(), self.args.last()) {
            ("LowCardinality" | "SimpleAggregateFunction", Some(inner)) => Self::parse(inner).logical(),
            _ => self.clone(),
        }
    }

    /// The logical type without `Nullable`.
    pub fn base(&self) -> Self {
        let logical = self.logical();
        logical.arg(0).filter(|_| logical.name == "Nullable").unwrap_or(logical)
    }

    pub fn is_nullable(&self) -> bool {
        self.logical().name == "Nullable"
    }

    pub fn nullable_if(self, nullable: bool) -> Self {
        if nullable { Self { name: "Nullable".to_owned(), args: vec![self.to_string()] } } else { self }
    }

    /// The width of an integer type.
    pub fn integer_bits(&self) -> Option<u32> {
        match self.base().name.as_str() {
            "Bool" => Some(8),
            name => name.strip_prefix('U').unwrap_or(name).strip_prefix("Int")?.parse().ok(),
        }
    }

    pub fn is_float(&self) -> bool {
        self.base().name.starts_with("Float")
    }

    pub fn is_decimal(&self) -> bool {
        self.base().name.starts_with("Decimal")
    }

    pub fn is_number(&self) -> bool {
        self.integer_bits().is_some() || self.is_float() || self.is_decimal()
    }

    pub fn is_temporal(&self) -> bool {
        self.base().name.starts_with("Date")
    }

    /// The zone that a `DateTime` or `DateTime64` names.
    pub fn time_zone(&self) -> Option<String> {
        self.base().args.last().filter(|arg| self.is_temporal() && arg.starts_with('\'')).and_then(|arg| unquote(arg))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        if self.args.is_empty() { Ok(()) } else { write!(f, "({})", self.args.join(", ")) }
    }
}
