//! A recipe in terms of one rollup's columns.

use std::collections::BTreeSet;

use super::implication::implies;
use super::question::{Question, Timing};
use super::recipe::Recipe;
use crate::catalog::Rollup;
use crate::coverage::Claim;
use crate::model::{Range, Reading, TimeUse};
use crate::reason::{Code, Reason};
use crate::sql::Expr;

#[derive(Debug, Clone)]
pub(super) struct Binding {
    /// One for each of the recipe's keys and partial results.
    pub(super) keys: Vec<Expr>,
    pub(super) partials: Vec<Expr>,
    pub(super) filter: Vec<Expr>,
    /// What must be proven for this to equal raw.
    pub(super) claim: Claim,
    pub(super) used: TimeUse,
}

/// Puts expressions over raw in terms of a rollup, and notes what that takes for granted.
#[derive(Clone)]
pub(super) struct Translator<'a> {
    question: &'a Question<'a>,
    rollup: &'a Rollup,
    dimensions: BTreeSet<usize>,
    pub(super) used: TimeUse,
}

impl<'a> Translator<'a> {
    pub(super) fn new(question: &'a Question<'a>, rollup: &'a Rollup) -> Self {
        Self { question, rollup, dimensions: BTreeSet::new(), used: TimeUse::default() }
    }

    pub(super) fn stored(&mut self, expr: &Expr) -> Result<Expr, Reason> {
        let (rollup, zone) = (self.rollup, self.question.context.zone);
        if let Some(index) = rollup.dimensions.iter().position(|dimension| dimension.expr == *expr) {
            self.dimensions.insert(index);
            return Ok(rollup.dimensions[index].stored.clone());
        }
        let is_time = |node: &Expr| node.as_column() == Some(&rollup.time.column);
        if expr.contains(&is_time) {
            match (Reading::of(expr, &rollup.time, zone), Range::of(expr, &rollup.time, zone)) {
                (Some(reading), _) => self.used.grains.push(reading.grain),
                (_, Some(range)) => self.used.seams.extend(range.seams()),
                _ => return expr.try_map_args(|arg| self.stored(arg)),
            }
            return Ok(expr.replace(&mut |node| is_time(node).then(|| rollup.stored_start())));
        }
        match expr.as_column() {
            Some(column) => {
                Err(Code::MissingDimension.because(format!("It has no column for {column}.{}", rollup.refusals())))
            }
            None => expr.try_map_args(|arg| self.stored(arg)),
        }
    }
}

impl Binding {
    /// The rows and the groups of the question, before any measure.
    pub(super) fn of_rows(question: &Question, timing: &Timing, rollup: &Rollup) -> Result<Self, Reason> {
        if let Some(own) = rollup.filter.iter().find(|own| !implies(&timing.filter, own, question.table)) {
            return Err(Code::FilterNotImplied.because(format!("It holds only the rows where {own}.")));
        }
        let mut translator = Translator::new(question, rollup);
        let open = timing.filter.iter().filter(|condition| !implies(&rollup.filter, condition, question.table));
        let mut filter = open.map(|condition| translator.stored(condition)).collect::<Result<Vec<_>, _>>()?;
        filter.extend(rollup.stored_filter.iter().cloned());
        let keys = question.keys.iter().map(|key| translator.stored(key)).collect::<Result<_, _>>()?;
        let claim = Claim { dimensions: translator.dimensions, measures: BTreeSet::new() };
        Ok(Self { keys, partials: Vec::new(), filter, claim, used: translator.used })
    }

    /// `None` if the rollup lacks something that the recipe uses.
    pub(super) fn with(&self, recipe: &Recipe, question: &Question, rollup: &Rollup) -> Option<Self> {
        let mut measures = BTreeSet::new();
        let mut partials = Vec::new();
        for (aggregate, storage) in &recipe.partials {
            let index =
                rollup.measures.iter().position(|own| own.aggregate == *aggregate && own.storage == *storage)?;
            measures.insert(index);
            partials.push(rollup.measures[index].stored.clone());
        }
        let mut translator =
            Translator { question, rollup, dimensions: self.claim.dimensions.clone(), used: self.used.clone() };
        let mut keys = self.keys.clone();
        for key in &recipe.keys[keys.len()..] {
            keys.push(translator.stored(key).ok()?);
        }
        let claim = Claim { dimensions: translator.dimensions, measures };
        Some(Self { keys, partials, filter: self.filter.clone(), claim, used: translator.used })
    }
}
