//! What proofs have found about one rollup, for as long as it holds.

use std::collections::BTreeSet;

use super::{Claim, Outcome};
use crate::time::{Interval, Intervals};

#[derive(Debug, Default)]
pub(super) struct Verdicts(Vec<Verdict>);

#[derive(Debug)]
struct Verdict {
    dimensions: BTreeSet<usize>,
    /// `None` stands for the groups themselves.
    measure: Option<usize>,
    proven: Intervals,
    refuted: Intervals,
}

impl Verdicts {
    /// `periods` were compared and have not changed since. In `expired`, raw may have lost rows to its TTL.
    pub(super) fn record(
        &mut self,
        claim: &Claim,
        periods: &Intervals,
        outcome: &Outcome,
        expired: &Intervals,
        counted: bool,
    ) {
        let outlived = expired.without(&outcome.short);
        let none = Intervals::default();
        let of_measure = |measure| {
            outcome.measures.iter().find(|(own, _)| Some(*own) == measure).map_or(&none, |(_, differing)| differing)
        };
        for measure in measures_of(claim) {
            // With equal counts, it is not the TTL that made a measure differ.
            let excused = if counted { outlived.intersect(&outcome.differing) } else { outlived.clone() };
            let refuted = outcome.differing.union(of_measure(measure)).without(&excused).intersect(periods);
            let verdict = self.entry(claim, measure);
            // Empty buckets beside a gap agree with raw, but are no reason to read the rollup.
            let gaps = verdict.refuted.without(periods).union(&refuted);
            let touches = |part: &Interval| gaps.overlaps(Interval::new(part.start - 1, part.end + 1));
            let idle = periods
                .without(&refuted)
                .iter()
                .filter(|part| !outcome.occupied.overlaps(*part) && touches(part))
                .collect();
            let refuted = refuted.union(&idle);
            verdict.proven = verdict.proven.without(periods).union(&periods.without(&refuted));
            verdict.refuted = verdict.refuted.without(periods).union(&refuted);
        }
    }

    fn entry(&mut self, claim: &Claim, measure: Option<usize>) -> &mut Verdict {
        let known =
            self.0.iter().position(|verdict| verdict.dimensions == claim.dimensions && verdict.measure == measure);
        let index = known.unwrap_or_else(|| {
            let (proven, refuted) = Default::default();
            self.0.push(Verdict { dimensions: claim.dimensions.clone(), measure, proven, refuted });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    pub(super) fn forget(&mut self, buckets: &Intervals) {
        for verdict in &mut self.0 {
            verdict.proven = verdict.proven.without(buckets);
            verdict.refuted = verdict.refuted.without(buckets);
        }
    }

    /// What holds for finer groups holds for coarser ones.
    pub(super) fn proven(&self, claim: &Claim) -> Intervals {
        let of_measure = |measure| {
            let finer = self
                .0
                .iter()
                .filter(|verdict| verdict.measure == measure && verdict.dimensions.is_superset(&claim.dimensions));
            finer.flat_map(|verdict| verdict.proven.iter()).collect::<Intervals>()
        };
        measures_of(claim).map(of_measure).reduce(|all, one| all.intersect(&one)).unwrap_or_default()
    }

    pub(super) fn refuted(&self, claim: &Claim) -> Intervals {
        let concerns = |verdict: &&Verdict| {
            verdict.dimensions.is_subset(&claim.dimensions)
                && verdict.measure.is_none_or(|measure| claim.measures.contains(&measure))
        };
        self.0.iter().filter(concerns).flat_map(|verdict| verdict.refuted.iter()).collect()
    }

    /// Every period that has a verdict.
    pub(super) fn judged(&self) -> impl Iterator<Item = Interval> + '_ {
        self.0.iter().flat_map(|verdict| verdict.proven.iter().chain(verdict.refuted.iter()))
    }

    /// Every period that some proof has refuted.
    pub(super) fn drift(&self) -> Intervals {
        self.0.iter().flat_map(|verdict| verdict.refuted.iter()).collect()
    }
}

fn measures_of(claim: &Claim) -> impl Iterator<Item = Option<usize>> + '_ {
    [None].into_iter().chain(claim.measures.iter().copied().map(Some))
}
