//! The planner: query, catalog, coverage and clock in, a plan out. It does no I/O.
//!
//! Each aggregating SELECT becomes a question. Rollups that can answer it by the same recipe form a team, the range
//! is cut among a team's members and raw, and the cheapest cut is printed into the user's text.

mod binding;
mod block;
mod choice;
mod chunks;
mod cost;
mod cut;
mod implication;
pub mod indicator;
mod matching;
mod question;
mod recipe;
mod report;
mod rewrite;
mod settings;
mod siblings;

use std::sync::Arc;

pub use chunks::{Chunk, Fill, Shelf};
use indicator::{Indicator, Note, Segment, Status};
pub use settings::check_profile;
pub use siblings::Variant;

use crate::catalog::Family;
use crate::coverage::{Demand, Evidence, Source, Want};
use crate::model::{Context, Functions};
use crate::reason::{Code, Reason};
use crate::sql::select::{Grouping, Select, SourceKind, Statement};
use crate::sql::splice::Splice;
use crate::sql::{Expr, TableName};
use crate::time::Interval;

/// Each SELECT is checked against the others, and each table that it reads is watched.
pub const MAX_SELECTS: usize = 200;

/// A table that the query aggregates.
pub struct Subject<'a> {
    pub family: &'a Family,
    pub evidence: &'a dyn Evidence,
}

pub struct Setting<'a> {
    pub context: Context<'a>,
    pub default_database: &'a str,
    /// Take a valid rollup even where raw is priced lower.
    pub always: bool,
    /// `None` turns the cache off.
    pub shelf: Option<&'a dyn Shelf>,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub sql: String,
    pub rewritten: bool,
    pub indicator: Indicator,
    /// The cached rows that the SQL reads.
    pub externals: Vec<External>,
    /// The proofs of what it reads from rollups.
    pub rests_on: Vec<(TableName, Want)>,
    pub demands: Vec<(TableName, Demand)>,
    pub fills: Vec<(TableName, Fill)>,
    pub reaches_past_ttl: bool,
    /// Raw has expired in the range, so until a proof is in, the answer lacks rows.
    pub awaits_history: bool,
    /// The indicator's segments and notes, should the query run as written after all.
    pub whole: Vec<Segment>,
    pub lost_without_rollups: Vec<Note>,
    /// What the SELECTs that could be priced cost, in nanoseconds of one core.
    pub price: f64,
    /// The same for raw alone.
    pub raw_price: f64,
    /// Settings for a statement that reads so few rows, of all its tables, that analysing it is most of the work.
    pub shortcuts: Vec<(&'static str, u8)>,
}

#[derive(Debug, Clone)]
pub struct External {
    pub name: String,
    pub structure: String,
    pub chunks: Vec<Arc<Chunk>>,
}

impl Plan {
    /// The query as it was written.
    pub fn raw(sql: &str, reason: Reason) -> Self {
        Self {
            sql: sql.to_owned(),
            indicator: Indicator { reason: Some(reason), ..Indicator::default() },
            ..Self::default()
        }
    }

    /// Where raw has expired, the answer depends on which rollup gives it.
    pub fn may_be_shared(&self) -> bool {
        self.rewritten && !self.reaches_past_ttl
    }

    /// Whether this plan, for so many queries at once, is better than one like `own` for each. Should only one of them
    /// come, it must still be ahead of raw.
    pub fn is_worth_sharing(&self, own: &Self, queries: usize, always: bool) -> bool {
        let pays = self.price < own.raw_price && self.price < own.price * f64::min(0.75 * queries as f64, 3.0);
        self.may_be_shared() && self.indicator.accelerated == own.indicator.accelerated && (pays || always)
    }

    /// The same, with what this plan has found.
    pub fn abandoned(self, sql: &str, reason: Reason) -> Self {
        let mut raw = Self::raw(sql, reason.clone());
        raw.indicator.rollups = self.indicator.rollups;
        for verdict in raw.indicator.rollups.iter_mut().filter(|verdict| verdict.status == Status::Used) {
            (verdict.status, verdict.reason) = (Status::Skipped, Some(reason.clone()));
        }
        raw.indicator.segments = self.whole;
        raw.indicator.notes = self.lost_without_rollups;
        raw
    }
}

/// The SELECTs that may be rewritten, by their place, with their tables.
pub fn aggregated_tables(
    statement: &Statement,
    functions: &Functions,
    default_database: &str,
) -> Vec<(usize, TableName)> {
    let aggregates = |select: &Select| {
        select.distinct
            || !matches!(select.grouping, Grouping::None)
            || select.expressions().any(|expr| expr.contains(&|node: &Expr| functions.is_aggregate_call(node)))
    };
    let selects = statement.selects.iter().enumerate().filter(|(_, select)| aggregates(select));
    selects
        .filter_map(|(index, select)| Some((index, statement.table(index, select.sources.first()?, default_database)?)))
        .collect()
}

pub fn plan(statement: &Statement, subjects: &[Subject], setting: &Setting) -> Plan {
    if statement.selects.len() > MAX_SELECTS {
        return Plan::raw(
            statement.text,
            Code::UnsupportedSql.because(format!("The query has more than {MAX_SELECTS} SELECTs.")),
        );
    }
    let blocks = aggregated_tables(statement, setting.context.functions, setting.default_database);
    let refusal = settings::check_query(statement, setting.context.zone.name()).err();
    let (mut plan, mut splice) = (Plan::default(), Splice::new(statement.text));
    let mut reason = blocks.is_empty().then(not_aggregating);
    // From the last, so that a subquery is rewritten before the text around it is.
    for (index, table) in blocks.iter().rev() {
        let subject = subjects.iter().find(|subject| subject.family.table.name == *table);
        let planned = match (subject, &refusal) {
            (_, Some(refusal)) => Err(refusal.clone()),
            (Some(subject), None) => {
                block::BlockPlanner { statement, index: *index, subject, setting }.plan(&mut splice, &mut plan)
            }
            (None, None) => Err(Code::NoRollup.because(format!("{table} has no rollups."))),
        };
        if let Err(refusal) = planned {
            plan.indicator.segments.push(report::segment(table, Interval::ALL, false));
            reason = Some(refusal);
        }
    }
    if plan.rewritten && reason.is_none() && prices_all(statement, blocks.len(), subjects, setting) {
        let paying = cost::SHORTCUTS.into_iter().filter(|(.., below)| plan.price < *below);
        plan.shortcuts = paying.map(|(name, value, _)| (name, value)).collect();
    }
    report::finish(&mut plan.indicator, reason);
    Plan { sql: splice.finish(), ..plan }
}

/// Whether the blocks are all that the statement reads, on one server and from tables of known size.
fn prices_all(statement: &Statement, blocks: usize, subjects: &[Subject], setting: &Setting) -> bool {
    let selects = statement.selects.iter().enumerate();
    let sources = selects.flat_map(|(index, select)| select.sources.iter().map(move |source| (index, source)));
    let reads = sources.filter(|(index, source)| {
        source.kind == SourceKind::Function || statement.table(*index, source, setting.default_database).is_some()
    });
    let is_local = |family: &Family| family.raw.as_ref().is_ok_and(|raw| raw.cluster.is_none());
    reads.count() == blocks
        && subjects.iter().all(|own| is_local(own.family) && own.evidence.density(Source::Raw).is_some())
}

fn not_aggregating() -> Reason {
    Code::NotAggregating.because("No SELECT in the query aggregates the rows of a table.")
}
