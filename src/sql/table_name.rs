use std::fmt;

use super::quote;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TableName {
    pub database: String,
    pub name: String,
}

impl TableName {
    pub fn new(database: impl Into<String>, name: impl Into<String>) -> Self {
        Self { database: database.into(), name: name.into() }
    }

    /// Reads `table` or `database.table` as a person types it, with or without quotes.
    pub fn parse(text: &str, default_database: &str) -> Self {
        let quoted = super::parse_expr(text).ok();
        match quoted.as_ref().map(|expr| &expr.op) {
            Some(super::Op::Name(parts)) if parts.len() == 1 => Self::new(default_database, &parts[0]),
            Some(super::Op::Name(parts)) if parts.len() == 2 => Self::new(&parts[0], &parts[1]),
            _ => match text.trim().split_once('.') {
                Some((database, name)) if !database.is_empty() => Self::new(database, name),
                _ => Self::new(default_database, text.trim()),
            },
        }
    }

    /// The name as it stands in a query. `Display` gives it as it stands in a message.
    pub fn sql(&self) -> String {
        format!("{}.{}", quote::identifier(&self.database), quote::identifier(&self.name))
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.name)
    }
}
