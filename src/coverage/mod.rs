//! Knowing which periods of a rollup equal raw, and noticing when either changes.
//!
//! A ledger of each table's parts tells which minutes have changed. A proof compares a rollup with raw, and
//! stands until one of its minutes does. `docs/coverage.md` gives the method and its costs.

mod budget;
mod density;
mod evidence;
mod footing;
mod ledger;
mod listing;
mod part;
mod policies;
mod poll;
mod proof;
mod prover;
mod reads;
mod scan;
mod state;
mod tracker;
mod verdicts;
mod watch;

pub use budget::Budget;
pub use density::Density;
pub use evidence::{Claim, Demand, Evidence, Source, Standing, Want};
pub use footing::Footing;
pub use proof::{Comparison, Outcome};
pub use prover::QUERIES_GO_FIRST;
pub use reads::Reads;
pub use scan::Subject;
pub use state::{Mark, State};
pub use tracker::{Policy, Tracker};
pub use watch::{FRESH_FOR, Watch};
