//! A result's column: its name, its ClickHouse type, and what becomes of it.

use arrow::datatypes::DataType;

use super::lexer::{self, lex};
use crate::sql::token::unquote;
use crate::sql::types::Type;

/// Deeper types are left to the server to print.
const MAX_NESTING: usize = 16;

pub type Columns = Vec<Column>;

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    /// As the server prints it.
    pub type_name: String,
    pub nullable: bool,
    pub(super) shape: Shape,
}

/// What a column of a [`Table`](super::Table) holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Integers up to 64 bits and floats as they are; other numbers as `Float64`.
    Number,
    Bool,
    /// `Utf8`.
    Text,
    /// `Timestamp(Nanosecond)`.
    Time,
    /// `Timestamp(Nanosecond)`: the day's midnight in UTC.
    Date,
    /// `Binary` that holds JSON.
    Json,
}

/// A type, as far as reading it from Arrow goes.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Shape {
    Number(DataType),
    WideInteger {
        signed: bool,
    },
    Decimal,
    Bool,
    Text,
    /// Sorted by value.
    Enum(Vec<(i16, String)>),
    Ipv4,
    Ipv6,
    Date,
    DateTime,
    Array(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Tuple(Vec<(Option<String>, Shape)>),
    /// Not every version can send it as Arrow, so the server turns it into another with this function.
    Printed(&'static str),
    PrintedNumber,
    PrintedJson,
}

impl Column {
    pub fn new(name: String, type_name: &str) -> Self {
        let parsed = Type::parse(type_name);
        let nullable = parsed.is_nullable() || matches!(parsed.base().name.as_str(), "Variant" | "Dynamic");
        Self { name, type_name: type_name.to_owned(), nullable, shape: Shape::of(&parsed, 0) }
    }

    pub fn kind(&self) -> Kind {
        match self.shape {
            Shape::Number(_) | Shape::WideInteger { .. } | Shape::Decimal | Shape::PrintedNumber => Kind::Number,
            Shape::Bool => Kind::Bool,
            Shape::Text | Shape::Enum(_) | Shape::Ipv4 | Shape::Ipv6 | Shape::Printed(_) => Kind::Text,
            Shape::Date => Kind::Date,
            Shape::DateTime => Kind::Time,
            Shape::Array(_) | Shape::Map(..) | Shape::Tuple(_) | Shape::PrintedJson => Kind::Json,
        }
    }
}

impl Shape {
    fn of(full: &Type, depth: usize) -> Self {
        let base = full.base();
        let inner = |text: &str| {
            let shape = Some(text).filter(|_| depth < MAX_NESTING).map(|text| Self::of(&Type::parse(text), depth + 1));
            shape.filter(|shape| !shape.is_printed())
        };
        let arg = |index: usize| inner(base.args.get(index)?).map(Box::new);
        let tuple = || {
            let elements =
                base.args.iter().map(|text| element(text).and_then(|(name, text)| Some((name, inner(text)?))));
            elements.collect::<Option<Vec<_>>>().filter(|elements| !elements.is_empty()).map(Self::Tuple)
        };
        let shape = match base.name.as_str() {
            "UInt8" => Some(Self::Number(DataType::UInt8)),
            "UInt16" => Some(Self::Number(DataType::UInt16)),
            "UInt32" => Some(Self::Number(DataType::UInt32)),
            "UInt64" => Some(Self::Number(DataType::UInt64)),
            "Int8" => Some(Self::Number(DataType::Int8)),
            "Int16" => Some(Self::Number(DataType::Int16)),
            "Int32" => Some(Self::Number(DataType::Int32)),
            "Int64" => Some(Self::Number(DataType::Int64)),
            "Float32" => Some(Self::Number(DataType::Float32)),
            "Float64" => Some(Self::Number(DataType::Float64)),
            "Int128" | "Int256" => Some(Self::WideInteger { signed: true }),
            "UInt128" | "UInt256" => Some(Self::WideInteger { signed: false }),
            "Decimal" => Some(Self::Decimal),
            "BFloat16" => Some(Self::PrintedNumber),
            "Bool" => Some(Self::Bool),
            "String" | "FixedString" => Some(Self::Text),
            "Enum8" | "Enum16" => Some(enum_names(&base.args).map_or(Self::Printed("toString"), Self::Enum)),
            "IPv4" => Some(Self::Ipv4),
            "IPv6" => Some(Self::Ipv6),
            "Date" | "Date32" => Some(Self::Date),
            "DateTime" | "DateTime64" => Some(Self::DateTime),
            "Array" => arg(0).map(Self::Array),
            "Map" => arg(0).zip(arg(1)).map(|(key, value)| Self::Map(key, value)),
            "Tuple" => tuple(),
            "Nested" => tuple().map(Box::new).map(Self::Array),
            "AggregateFunction" => Some(Self::Printed("hex")),
            "UUID" | "Nothing" | "Time" | "Time64" => Some(Self::Printed("toString")),
            name if name.starts_with("Interval") => Some(Self::PrintedNumber),
            _ => None,
        };
        shape.unwrap_or(Self::PrintedJson)
    }

    pub(super) fn is_printed(&self) -> bool {
        matches!(self, Self::Printed(_) | Self::PrintedNumber | Self::PrintedJson)
    }

    /// The SQL that gives `value` a type that Arrow output takes.
    pub(super) fn print(&self, value: &str) -> String {
        match self {
            Self::Printed(function) => format!("CAST({function}({value}), 'Nullable(String)')"),
            Self::PrintedNumber => format!("toFloat64(toString({value}))"),
            Self::PrintedJson => format!("toJSONString({value})"),
            _ => value.to_owned(),
        }
    }
}

/// Splits `name Type`, or a type alone.
pub(super) fn element(text: &str) -> Option<(Option<String>, &str)> {
    let mut lexemes = lex(text);
    let first = lexemes.next()?;
    let Some(second) = lexemes.next().filter(|second| second.kind == lexer::Kind::Word) else {
        return Some((None, text));
    };
    let name = if first.kind == lexer::Kind::Quoted { unquote(first.text)? } else { first.text.to_owned() };
    Some((Some(name), &text[second.span().start..]))
}

fn enum_names(args: &[String]) -> Option<Vec<(i16, String)>> {
    let entry = |arg: &String| {
        let (name, value) = arg.rsplit_once('=')?;
        Some((value.trim().parse().ok()?, unquote(name.trim())?))
    };
    let mut names = args.iter().map(entry).collect::<Option<Vec<_>>>()?;
    names.sort_unstable();
    Some(names)
}
