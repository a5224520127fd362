//! What writing a query needs to know about a table, and how a key finds its column.

use std::collections::{BTreeSet, HashMap};

use super::template::{Kind, Template};
use crate::sql::token::unquote;
use crate::sql::types::Type;
use crate::sql::{Expr, Op, TableName, parse_expr, print, quote};

/// What a `FROM` reads.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Source {
    Table(TableName),
    /// The text of a table function's call.
    Function(String),
}

impl Source {
    pub fn into_table(self) -> Option<TableName> {
        match self {
            Self::Table(name) => Some(name),
            Self::Function(_) => None,
        }
    }
}

pub type Tables = HashMap<Source, Table>;

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Only those that can be used.
    pub rollups: Vec<Rollup>,
    pub distributed: bool,
}

#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub data_type: Type,
}

/// A rollup, in terms of its raw table's columns.
#[derive(Debug, Clone, Default)]
pub struct Rollup {
    pub time_column: Option<String>,
    pub grain_seconds: Option<i64>,
    pub dimensions: Vec<Expr>,
    pub measures: Vec<Expr>,
    pub filter: Option<Expr>,
}

/// A column, or one value inside it.
#[derive(Debug, Clone, PartialEq)]
pub struct Field {
    pub column: String,
    /// What follows the column's name, such as `['key']` or `.path`.
    access: String,
    pub data_type: Type,
}

impl Field {
    pub fn sql(&self, qualifier: Option<&str>) -> String {
        let qualifier = qualifier.map(|table| print::name(table) + ".").unwrap_or_default();
        format!("{qualifier}{}{}", print::name(&self.column), self.access)
    }

    /// The condition, with macros, that this time is in the query's range. A date is compared in the viewer's zone.
    pub fn in_range(&self, qualifier: Option<&str>) -> String {
        let column = self.sql(qualifier);
        if is_date(&self.data_type) {
            let day = |end| format!("toDate('${{__{end}:date:YYYY-MM-DD}}')");
            format!("{column} >= {} AND {column} <= {}", day("from"), day("to"))
        } else if self.data_type.base().name == "DateTime64" {
            format!("$__timeFilter_ms({column})")
        } else {
            format!("$__timeFilter({column})")
        }
    }

    pub fn is_text(&self) -> bool {
        matches!(self.data_type.base().name.as_str(), "String" | "FixedString")
    }
}

impl Table {
    /// Finds `column`, `map['key']`, `map.key` or `json.path`, each also behind a table's name, which is how the
    /// official plugin saves keys.
    pub fn field(&self, key: &str) -> Option<Field> {
        let key = key.trim();
        if let Some(column) = self.column(key) {
            return Some(column.whole());
        }
        let parsed = key.ends_with([']', ')', '`', '"']).then(|| parse_expr(key).ok()).flatten();
        let (path, element) = match parsed.as_ref().map(|expr| (expr, expr.as_call())) {
            Some((_, Some(("arrayElement", [map, element])))) => (dotted(map)?, Some(element_key(element)?)),
            Some((expr, _)) => (dotted(expr)?, None),
            None => (key.to_owned(), None),
        };
        let without_table = std::iter::successors(Some(path.as_str()), |path| Some(path.split_once('.')?.1));
        without_table.take(2).find_map(|path| match (self.column(path), &element) {
            (Some(column), None) => Some(column.whole()),
            (Some(column), Some(element)) => column.inner(element),
            (None, Some(_)) => None,
            (None, None) => {
                self.columns.iter().find_map(|column| column.inner(path.strip_prefix(&column.name)?.strip_prefix('.')?))
            }
        })
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The time column of most rollups, else the first `DateTime`, else the first `Date`.
    pub fn time_column(&self) -> Option<&Column> {
        let uses =
            |column: &Column| self.rollups.iter().filter(|r| r.time_column.as_ref() == Some(&column.name)).count();
        let times = self.columns.iter().filter(|column| column.data_type.is_temporal() || uses(column) > 0);
        times.min_by_key(|column| (std::cmp::Reverse(uses(column)), is_date(&column.data_type)))
    }

    /// Some rollup groups by exactly this field.
    pub fn is_dimension(&self, field: &Field) -> bool {
        self.rollups.iter().any(|rollup| rollup.groups_by(field))
    }

    /// The grains of the rollups that have seen every one of this table's columns among `names`.
    pub(super) fn grains(&self, names: &BTreeSet<String>) -> Vec<i64> {
        let used: Vec<_> = self.columns.iter().filter(|column| names.contains(&column.name)).collect();
        let fitting = self.rollups.iter().filter(|rollup| used.iter().all(|column| rollup.reads(&column.name)));
        fitting.filter_map(|rollup| rollup.grain_seconds).collect()
    }
}

impl Rollup {
    pub fn groups_by(&self, field: &Field) -> bool {
        let sql = field.sql(None);
        self.dimensions.iter().any(|dimension| key_of(dimension).is_some_and(|key| key == sql || key == field.column))
    }

    fn reads(&self, column: &str) -> bool {
        let names_it = |node: &Expr| dotted(node).is_some_and(|name| name == column);
        self.time_column.as_deref() == Some(column)
            || self.dimensions.iter().chain(&self.measures).chain(&self.filter).any(|expr| expr.contains(&names_it))
    }
}

impl Column {
    pub fn whole(&self) -> Field {
        Field { column: self.name.clone(), access: String::new(), data_type: self.data_type.clone() }
    }

    /// The value under `key` in a map, a named tuple or JSON.
    fn inner(&self, key: &str) -> Option<Field> {
        let outer = self.data_type.base();
        let (access, data_type) = match outer.name.as_str() {
            "Map" if outer.arg(0)?.is_number() => (format!("[{}]", key.parse::<i128>().ok()?), outer.arg(1)?),
            "Map" => (format!("[{}]", quote::string(key)), outer.arg(1)?),
            "JSON" | "Object" => {
                (key.split('.').flat_map(|part| [".".to_owned(), print::name(part)]).collect(), Type::named("Dynamic"))
            }
            "Tuple" => {
                let element = outer.args.iter().find_map(|element| element.strip_prefix(key)?.strip_prefix(' '))?;
                (format!(".{}", print::name(key)), Type::parse(element))
            }
            _ => return None,
        };
        Some(Field { column: self.name.clone(), access, data_type })
    }
}

pub(super) fn is_date(data_type: &Type) -> bool {
    matches!(data_type.base().name.as_str(), "Date" | "Date32")
}

/// The key that picks this expression, if it is a column or a value in a map.
pub fn key_of(expr: &Expr) -> Option<String> {
    match expr.as_call() {
        Some(("arrayElement", [map, element])) => Some(map_key(&dotted(map)?, &element_key(element)?)),
        _ => dotted(expr),
    }
}

pub fn map_key(column: &str, key: &str) -> String {
    format!("{}[{}]", print::name(column), quote::string(key))
}

fn dotted(expr: &Expr) -> Option<String> {
    match &expr.op {
        Op::Name(parts) => Some(parts.join(".")),
        _ => expr.as_column().map(str::to_owned),
    }
}

/// The official plugin also takes a key in double quotes, which ClickHouse would read as a name.
fn element_key(element: &Expr) -> Option<String> {
    element.as_string().or_else(|| element.as_integer().map(|index| index.to_string())).or_else(|| dotted(element))
}

/// Every name in the SQL that may be a column.
pub(super) fn names_in(template: &Template) -> BTreeSet<String> {
    let is = |index: Option<usize>, text| index.is_some_and(|index| template.pieces[index].is(text));
    let names = template.all().filter_map(|index| {
        let piece = template.pieces[index];
        let name = match piece.kind {
            Kind::Word => piece.text.to_owned(),
            Kind::Quoted('`' | '"') => unquote(piece.text)?,
            _ => return None,
        };
        (!is(template.previous(index), "AS") && !is(template.next(index), "(")).then_some(name)
    });
    names.collect()
}
