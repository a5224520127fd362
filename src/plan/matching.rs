//! Which rollups can answer a question, and for which buckets.

use super::binding::Binding;
use super::question::{Question, Timing};
use super::recipe::Recipe;
use crate::catalog::{Family, Rollup};
use crate::coverage::{Comparison, Evidence, Source};
use crate::model::Aggregate;
use crate::reason::{Code, Reason};
use crate::time::{Interval, Intervals, MINUTE, Nanos, SECOND, is_open};

/// Rollups that supply the same partial results, and so can be mixed.
pub(super) struct Team {
    pub(super) recipe: Recipe,
    pub(super) timing: Timing,
    pub(super) members: Vec<Member>,
}

pub(super) struct Member {
    /// Its place in the family.
    pub(super) rollup: usize,
    pub(super) binding: Binding,
    /// The buckets that it could serve, if its rows are right.
    pub(super) fitting: Intervals,
}

#[derive(Default)]
pub(super) struct Matches {
    pub(super) teams: Vec<Team>,
    /// For each rollup that is in no team, why.
    pub(super) misfits: Vec<(usize, Reason)>,
    /// The finest grain of those that fail on granularity alone.
    pub(super) min_interval_seconds: Option<i64>,
}

pub(super) struct Matcher<'a> {
    pub(super) question: &'a Question<'a>,
    pub(super) family: &'a Family,
    pub(super) evidence: &'a dyn Evidence,
    pub(super) now: Nanos,
}

impl Matcher<'_> {
    pub(super) fn matches(&self, aggregates: &Result<Vec<Aggregate>, Reason>) -> Matches {
        let mut matches = Matches::default();
        let mut timings: Vec<Timing> = Vec::new();
        let mut fits = Vec::new();
        for (index, rollup) in self.family.rollups.iter().enumerate() {
            let timing = timings.iter().position(|timing| timing.axis == rollup.time).unwrap_or_else(|| {
                timings.push(self.question.timing(&rollup.time));
                timings.len() - 1
            });
            let timing = &timings[timing];
            let fit = Binding::of_rows(self.question, timing, rollup).and_then(|rows| {
                let recipe = Recipe::derive(
                    self.question,
                    aggregates.as_ref().map_err(|unmodelled| Code::MissingState.because(&unmodelled.message))?,
                    rollup,
                )?;
                self.check_grain(&rows, timing, rollup).inspect_err(|_| matches.note_grain(&rows, rollup))?;
                check_size(&recipe).map(|()| (rows, recipe))
            });
            match fit {
                Ok((rows, recipe)) => {
                    if !matches.teams.iter().any(|team| team.recipe == recipe && team.timing.axis == timing.axis) {
                        matches.teams.push(Team { recipe, timing: timing.clone(), members: Vec::new() });
                    }
                    fits.push((index, rows));
                }
                Err(reason) => matches.misfits.push((index, reason)),
            }
        }
        for (index, rows) in fits {
            let rollup = &self.family.rollups[index];
            let mut refusal = None;
            for team in matches.teams.iter_mut().filter(|team| team.timing.axis == rollup.time) {
                let Some(binding) = rows.with(&team.recipe, self.question, rollup) else { continue };
                match self.check_grain(&binding, &team.timing, rollup) {
                    Ok(()) => team.members.push(Member {
                        rollup: index,
                        fitting: self.fitting(index, &binding, &team.timing),
                        binding,
                    }),
                    Err(reason) => refusal = Some(reason),
                }
            }
            let placed = matches.teams.iter().flat_map(|team| &team.members).any(|member| member.rollup == index);
            matches.misfits.extend(refusal.filter(|_| !placed).map(|reason| (index, reason)));
        }
        matches
    }

    /// The range, with each open end drawn in to where some table has rows.
    pub(super) fn reach(&self, timing: &Timing) -> Interval {
        let range = timing.range.inner;
        if !is_open(range.start) && !is_open(range.end) {
            return range.intersect(Interval::SUPPORTED);
        }
        let sources = [Source::Raw].into_iter().chain((0..self.family.rollups.len()).map(Source::Rollup));
        let extents = sources.filter_map(|source| self.evidence.density(source)).filter_map(|density| density.extent());
        let known = self.evidence.density(Source::Raw).is_some();
        let rows =
            extents.reduce(Interval::hull).unwrap_or(if known { Interval::new(0, 0) } else { Interval::SUPPORTED });
        let end = |own, rows| if is_open(own) { rows } else { own };
        Interval::new(end(range.start, rows.start), end(range.end, rows.end)).intersect(Interval::SUPPORTED)
    }

    /// Of all the rollups' first buckets, the one that ends first.
    pub(super) fn first_bucket(&self) -> Option<Interval> {
        let firsts = self.family.rollups.iter().enumerate().filter_map(|(index, rollup)| {
            let rows = self.evidence.density(Source::Rollup(index))?.extent()?;
            Some(rollup.grain().bucket(rows.start))
        });
        firsts.min_by_key(|bucket| bucket.end)
    }

    fn check_grain(&self, binding: &Binding, timing: &Timing, rollup: &Rollup) -> Result<(), Reason> {
        let own = rollup.grain();
        let reach = own.around(&self.reach(timing).into()).hull().unwrap_or(Interval::new(self.now, self.now));
        match binding.used.grains.iter().find(|grain| !own.nests_in(grain, reach)) {
            Some(asked) if *asked == rollup.time.reading.grain => {
                let column = &rollup.time.column;
                Err(Code::Granularity.because(format!(
                    "It keeps {column} to {own}, and the query uses it in a finer or an unknown way."
                )))
            }
            Some(asked) => {
                Err(Code::Granularity.because(format!("Its buckets of {own} do not fit into the query's of {asked}.")))
            }
            None => Ok(()),
        }
    }

    fn fitting(&self, index: usize, binding: &Binding, timing: &Timing) -> Intervals {
        let rollup = &self.family.rollups[index];
        let (grain, zone) = (rollup.grain(), self.question.context.zone);
        let reach = grain.around(&self.reach(timing).into()).within(timing.range.inner);
        let mut unfit: Vec<Interval> =
            reach.hull().into_iter().flat_map(|hull| grain.irregular(hull).iter().collect::<Vec<_>>()).collect();
        unfit
            .extend(binding.used.seams.iter().map(|seam| Interval::new(grain.floor(seam.start), grain.ceil(seam.end))));
        // Its own TTL may strike between two polls.
        unfit.extend(
            rollup.retention.as_ref().and_then(|ttl| ttl.horizon(self.now + MINUTE, zone)).map(Interval::until),
        );
        // Where raw has expired, a rollup that began later agrees with it only in that both are empty.
        if let Some(horizon) = self.family.retention(&rollup.time).and_then(|ttl| ttl.horizon(self.now, zone))
            && let Some(density) =
                self.evidence.density(Source::Rollup(index)).filter(|density| density.unlocated == 0.0)
        {
            let first = density.extent().map_or(Interval::from(horizon), |rows| grain.bucket(rows.start));
            // If an older rollup has rows from before it, its first bucket may lack some of them.
            let is_younger = self.first_bucket().is_some_and(|oldest| oldest.end <= first.start);
            unfit.push(Interval::until(horizon.min(if is_younger { first.end } else { first.start })));
        }
        grain.inside(&reach.without(&unfit.into_iter().collect()))
    }
}

impl Matches {
    fn note_grain(&mut self, rows: &Binding, rollup: &Rollup) {
        let own = rollup.grain();
        let fixable =
            |grain: &crate::time::Grain| *grain.zone() == crate::time::Zone::UTC && *grain != rollup.time.reading.grain;
        if rows.used.grains.iter().all(fixable) && own.always_nests_in(&crate::time::Grain::fixed(own.length())) {
            let seconds = own.length() / SECOND;
            self.min_interval_seconds = Some(self.min_interval_seconds.map_or(seconds, |finest| finest.min(seconds)));
        }
    }
}

fn check_size(recipe: &Recipe) -> Result<(), Reason> {
    match (recipe.keys.len(), recipe.partials.len()) {
        (0, 0) => Err(Code::UnsupportedSql.because("The query reads nothing from the rows.")),
        (_, measures) if measures > Comparison::MAX_MEASURES => {
            Err(Code::UnsupportedSql
                .because(format!("The query needs more than {} measures.", Comparison::MAX_MEASURES)))
        }
        _ => Ok(()),
    }
}
