//! From a saved query to SQL: the builder, variables, macros and ad hoc filters. Nothing here does I/O.
//!
//! A [`Builder`] becomes SQL with macros. A [`Draft`] expands such SQL, says which tables it needs to know, and is
//! finished with them.

mod adhoc;
mod builder;
mod builder_sql;
mod choices;
mod draft;
mod macros;
mod predicate;
mod saved;
pub mod schema;
mod statement;
mod step;
mod template;
#[cfg(test)]
mod tests;
mod variables;
mod window;

pub use builder::{Aggregate, Builder, Group, Measure, Top};
pub use choices::Choices;
pub use draft::{Draft, Finished};
pub use macros::{MACROS, Macro};
pub use saved::{Acceleration, Filter, Format, Meta, Query, Selection, Variable, Variables};
pub use window::Window;
