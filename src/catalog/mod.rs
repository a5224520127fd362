//! Finding a table's rollups, and what each of them holds.
//!
//! Meaning comes from a view's SELECT and from its target's engine, key and column types. The catalog refuses what
//! merges would spoil. That the rows are really there is for `coverage` to prove.

mod expiry;
mod family;
mod load;
mod meaning;
mod rollup;
mod schema;
mod target;

pub use expiry::Retention;
pub use family::{Family, Refused, Store};
pub use load::{Catalog, Loaded, is_denied};
pub use rollup::{Dimension, Measure, Rollup, State, Storage};
pub use schema::{Link, Schema, Types};
pub use target::{is_stable, spelled_out};
