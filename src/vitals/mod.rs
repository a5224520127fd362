//! Web vitals: the schema, the collector and sample data.

pub mod collector;
pub mod schema;
pub mod seed;

use crate::error::{Error, ErrorKind};

const UNKNOWN_TABLE: u32 = 60;
const UNKNOWN_DATABASE: u32 = 81;

/// Adds the remedy to the error that a database without the schema gives.
fn hint_at_init(error: Error) -> Error {
    match error.kind {
        ErrorKind::Server(UNKNOWN_TABLE | UNKNOWN_DATABASE) => Error::new(
            error.kind,
            format!("{error}\nRun `rollhouse vitals init` first, with the same --url and --database."),
        ),
        _ => error,
    }
}

/// `template` with each `{name}` replaced. The values are our own SQL, never a user's text.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(template.trim_end().to_owned(), |sql, (name, value)| sql.replace(&format!("{{{name}}}"), value))
}
