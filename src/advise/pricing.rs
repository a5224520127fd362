//! Asking the planner what a query would cost if some rollups existed and were filled.

use std::collections::HashMap;
use std::sync::Arc;

use super::design::{Design, Site};
use crate::catalog::{Family, Rollup, Schema, Types};
use crate::coverage::{Claim, Density, Evidence, Reads, Source, Standing};
use crate::model::Context;
use crate::plan::{self, Plan, Setting, Subject};
use crate::sql::ddl::Definition;
use crate::sql::select::Statement;
use crate::sql::{Expr, TableName};
use crate::time::Interval;

/// So many that the planner goes by what it knows of each kind of state.
const BYTES_PER_ROW: u64 = 1 << 20;

/// A rollup with its rows, real or expected.
#[derive(Clone)]
pub(super) struct Filled {
    pub(super) rollup: Rollup,
    density: Density,
}

impl Filled {
    pub(super) fn new(rollup: Rollup, extent: Interval, rows: u64) -> Self {
        let extent = Interval::new(rollup.grain().floor(extent.start), rollup.grain().ceil(extent.end));
        Self { rollup, density: spread(extent, rows) }
    }
}

pub(super) fn spread(extent: Interval, rows: u64) -> Density {
    Density::new([(extent, rows, rows.saturating_mul(BYTES_PER_ROW))])
}

pub(super) struct Pricer<'a> {
    pub(super) family: &'a Family,
    pub(super) raw: Density,
    pub(super) context: Context<'a>,
    pub(super) database: &'a str,
}

struct Supposed<'a> {
    raw: &'a Density,
    rollups: &'a [&'a Filled],
    reads: Reads,
}

impl Evidence for Supposed<'_> {
    fn standing(&self, _: usize, _: &Claim) -> Standing {
        Standing { proven: Interval::SUPPORTED.into(), ..Standing::default() }
    }

    fn density(&self, source: Source) -> Option<&Density> {
        Some(match source {
            Source::Raw => self.raw,
            Source::Rollup(index) => &self.rollups[index].density,
        })
    }

    fn reads(&self, source: Source, _: &[Expr]) -> Option<Reads> {
        // A rollup's key fits the filters at least as well as raw's.
        let share = self.reads.share + self.reads.floor / self.raw.rows(&Interval::ALL.into(), Interval::SUPPORTED);
        Some(if source == Source::Raw { self.reads } else { Reads { share: share.min(1.0), floor: 0.0 } })
    }
}

impl Pricer<'_> {
    /// `reads` is what the query's filter leaves to be read of raw.
    pub(super) fn plan(&self, statement: &Statement, reads: Reads, rollups: &[&Filled]) -> Plan {
        let mut family = self.family.clone();
        family.rollups = rollups.iter().map(|own| own.rollup.clone()).collect();
        let evidence = Supposed { raw: &self.raw, rollups, reads };
        let setting = Setting { context: self.context, default_database: self.database, always: false, shelf: None };
        plan::plan(statement, &[Subject { family: &family, evidence: &evidence }], &setting)
    }
}

/// What the catalog would make of a design's DDL on one server. The types that it lacks are noted in `types`.
pub(super) fn discover(
    design: &Design,
    site: &Site,
    name: &TableName,
    types: &Types,
    context: Context,
) -> Option<Rollup> {
    let [table, view] = design.statements(site, name, "").map(|ddl| Definition::parse(&ddl, &name.database).ok());
    let mut schema = Schema::default();
    schema.add(view?, "");
    let raw = site.raw.local.clone();
    let tables = HashMap::from([(raw.name.clone(), raw.clone()), (name.clone(), Arc::new(table?))]);
    Family::build(raw, &schema, &tables, types, Context { now: None, ..context }).rollups.pop()
}
