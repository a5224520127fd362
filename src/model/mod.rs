//! What an aggregating SELECT means. Views, queries and advice all use this one model.

mod aggregate;
mod axis;
mod block;
mod constant;
mod folding;
mod functions;
mod names;
mod quantile;
mod range;
mod reading;

pub use aggregate::{Aggregate, Output, counted_condition, has_value, is_never_null, is_test};
pub use axis::Axis;
pub use block::{Block, Item, depends_on_rows};
pub use functions::{Functions, Purity, starts_with_any};
pub use quantile::Quantile;
pub use range::{Range, TimeUse};
pub use reading::{Form, Reading};

use crate::time::{Nanos, Zone};

/// What gives SQL its meaning, apart from the tables.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    pub functions: &'a Functions,
    /// The server's zone, which is that of every time that names none.
    pub zone: &'a Zone,
    /// The value of `now()`. A view has none, since it runs at many times.
    pub now: Option<Nanos>,
}
