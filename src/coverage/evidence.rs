//! What the planner may know of the data, and what it may ask to have found out.

use std::collections::BTreeSet;

use super::{Density, Reads};
use crate::reason::Reason;
use crate::sql::Expr;
use crate::time::Intervals;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Source {
    Raw,
    /// By its place in the family.
    Rollup(usize),
}

/// That in each bucket, grouped by these dimensions, a rollup has raw's groups and raw's values of these measures.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Claim {
    pub dimensions: BTreeSet<usize>,
    pub measures: BTreeSet<usize>,
}

/// What is known of a claim, in whole buckets.
#[derive(Debug, Clone, Default)]
pub struct Standing {
    /// The rollup equals raw, or holds rows that raw's TTL has removed.
    pub proven: Intervals,
    /// An admin vouches for it.
    pub declared: Intervals,
    pub refuted: Intervals,
    /// Being written to, so that a proof would not last.
    pub unsettled: Intervals,
    /// Why nothing can be proven.
    pub obstacle: Option<Reason>,
}

pub trait Evidence {
    fn standing(&self, rollup: usize, claim: &Claim) -> Standing;

    /// `None` where the table's parts cannot be listed.
    fn density(&self, source: Source) -> Option<&Density>;

    /// `filter` is over the table's own columns.
    fn reads(&self, source: Source, filter: &[Expr]) -> Option<Reads>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Want {
    pub rollup: usize,
    pub claim: Claim,
    pub periods: Intervals,
}

/// What a plan rests on, or what would make it better.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Demand {
    pub proofs: Vec<Want>,
    /// The filters whose [`Reads`] are not known.
    pub estimates: Vec<(Source, Vec<Expr>)>,
    /// The tables of which it matters, and is not known, where their rows lie.
    pub locate: Vec<Source>,
    /// Some of this is still to be found out, and would change the plan.
    pub pending: bool,
}
