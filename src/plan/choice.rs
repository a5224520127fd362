//! Choosing among the rollups that fit: what to read now, and what to have proven.

use super::cost::{self, Tariff};
use super::cut::{Cut, Cutter, Offer};
use super::indicator::{RollupVerdict, Status};
use super::matching::{Matcher, Member, Team};
use super::question::Timing;
use crate::coverage::{Demand, Source, Standing, Want};
use crate::model::Aggregate;
use crate::reason::{Code, Reason};
use crate::time::{DAY, Interval, Intervals, SECOND, is_open};

/// Rows for the last few moments are still on their way.
pub(super) const ARRIVING_FOR: i64 = 30 * SECOND;

pub(super) struct Chooser<'a> {
    pub(super) matcher: &'a Matcher<'a>,
    pub(super) aggregates: &'a [Aggregate],
    /// Take a rollup whatever it costs.
    pub(super) always: bool,
}

/// One team's best cuts.
pub(super) struct Choice<'a> {
    pub(super) team: &'a Team,
    pub(super) cutter: Cutter<'a>,
    /// One for each member, with what it is proven or declared for.
    pub(super) offers: Vec<Offer<'a>>,
    pub(super) standings: Vec<Standing>,
    pub(super) cut: Cut,
    /// The cut if everything that has not been refuted were proven.
    pub(super) hoped: Cut,
    shortlist: Vec<usize>,
}

impl<'a> Chooser<'a> {
    /// From the first rollup's first bucket to raw's TTL: what only rollups may still hold.
    pub(super) fn expired(&self, timing: &Timing) -> Option<Expired> {
        let Matcher { family, now, question, .. } = self.matcher;
        let horizon = family.retention(&timing.axis)?.horizon(*now, question.context.zone)?;
        let first = self.matcher.first_bucket();
        let from = |at| Interval::new(at, horizon).intersect(timing.range.outer);
        let (surely, possibly) =
            first.map_or((from(horizon), from(horizon)), |bucket| (from(bucket.end - 1), from(bucket.start)));
        (timing.range.outer.start < horizon).then_some(Expired { surely, possibly })
    }

    pub(super) fn cutter(&self, timing: &Timing) -> Cutter<'a> {
        let evidence = self.matcher.evidence;
        let density = evidence.density(Source::Raw);
        let lately = Interval::new(self.matcher.now - 30 * DAY, self.matcher.now);
        let expected = Some(timing.expected()).filter(|range| !is_open(range.start) && !is_open(range.end));
        let raw = Tariff {
            density,
            reads: evidence.reads(Source::Raw, &timing.filter),
            per_row: cost::raw_row(self.matcher.question, self.aggregates),
            elsewhere: density.and_then(|rows| rows.extent()).or(expected).unwrap_or(lately),
        };
        // With no sizes to go by, a rollup can only be one that an admin has declared.
        let shun_raw = match self.expired(timing) {
            _ if self.always || density.is_none() => Interval::SUPPORTED,
            Some(expired) => expired.surely,
            None => Interval::new(0, 0),
        };
        Cutter { raw, shun_raw, coarsest: self.always }
    }

    pub(super) fn choose(&self, team: &'a Team) -> Choice<'a> {
        let Matcher { family, evidence, now, .. } = self.matcher;
        let cutter = self.cutter(&team.timing);
        let range: Intervals = team.timing.expected().into();
        let (mut offers, mut hopes, mut standings) = (Vec::new(), Vec::new(), Vec::new());
        for (id, member) in team.members.iter().enumerate() {
            let standing = evidence.standing(member.rollup, &member.binding.claim);
            let available = member.fitting.intersect(&standing.proven.union(&standing.declared));
            let offer = Offer {
                id,
                grain: family.rollups[member.rollup].grain(),
                available,
                tariff: self.tariff(team, member, &cutter),
            };
            let mut provable = if standing.obstacle.is_none() {
                member.fitting.without(&standing.refuted)
            } else {
                Intervals::default()
            };
            if !self.always {
                provable = provable
                    .without(&standing.unsettled)
                    .without(&Interval::new(now - ARRIVING_FOR, now + SECOND).into());
            }
            hopes.push(Offer { available: provable.union(&offer.available), ..offer.clone() });
            offers.push(offer);
            standings.push(standing);
        }
        let cut = cutter.cut(&range, &offers);
        let all_proven = offers.iter().zip(&hopes).all(|(offer, hope)| offer.available == hope.available);
        let hoped = if all_proven { cut.clone() } else { cutter.cut(&range, &hopes) };
        let shortlist = cutter.shortlist(&range, &hopes).into_iter().map(|offer| offer.id).collect();
        Choice { team, cutter, offers, standings, cut, hoped, shortlist }
    }

    fn tariff(&self, team: &Team, member: &Member, cutter: &Cutter<'a>) -> Tariff<'a> {
        let source = Source::Rollup(member.rollup);
        let density = self.matcher.evidence.density(source);
        let rows = |density: Option<&crate::coverage::Density>| {
            density.map_or(0.0, |own| own.rows(&member.fitting, cutter.raw.elsewhere))
        };
        let values = (rows(cutter.raw.density) / rows(density).max(1.0)).max(1.0);
        Tariff {
            density,
            reads: self.matcher.evidence.reads(source, &member.binding.filter),
            per_row: cost::stored_row(&team.recipe, values, density.map_or(0.0, |own| own.bytes_per_row)),
            elsewhere: cutter.raw.elsewhere,
        }
    }
}

/// Where raw's TTL has removed rows that a rollup holds. A first bucket does not tell where in it they begin.
#[derive(Debug, Clone, Copy)]
pub(super) struct Expired {
    pub(super) surely: Interval,
    pub(super) possibly: Interval,
}

impl Choice<'_> {
    pub(super) fn want(&self, id: usize, periods: Intervals) -> Want {
        let member = &self.team.members[id];
        Want { rollup: member.rollup, claim: member.binding.claim.clone(), periods }
    }

    /// `always` leaves out the estimates, which could only choose between rollups.
    pub(super) fn add_demand(&self, demand: &mut Demand, always: bool) {
        for (id, periods) in self.hoped.rollups.iter().chain(&self.cut.rollups) {
            let periods = periods.without(&self.standings[*id].declared);
            demand.pending |= !periods.without(&self.standings[*id].proven).is_empty();
            let want = self.want(*id, periods);
            if !want.periods.is_empty() && !demand.proofs.contains(&want) {
                demand.proofs.push(want);
            }
        }
        let range = self.team.timing.expected().into();
        let worth_it = self.cutter.raw.price(&range) > 2.0 * cost::PIECE + cost::REWRITE;
        if always || !worth_it || self.shortlist.is_empty() {
            return;
        }
        let unknown = self
            .shortlist
            .iter()
            .filter(|&&id| self.offers[id].tariff.reads.is_none())
            .map(|&id| &self.team.members[id]);
        let raw = self.cutter.raw.reads.is_none().then(|| (Source::Raw, self.team.timing.filter.clone()));
        let estimates: Vec<_> =
            unknown.map(|member| (Source::Rollup(member.rollup), member.binding.filter.clone())).chain(raw).collect();
        demand.estimates.extend(estimates);
    }

    /// What became of a member, given the periods for which it is part of the answer.
    pub(super) fn verdict(&self, id: usize, table: String, used: Option<&Intervals>) -> RollupVerdict {
        let (member, standing, offer) = (&self.team.members[id], &self.standings[id], &self.offers[id]);
        let estimated_rows =
            offer.tariff.density.map(|_| offer.tariff.rows(used.unwrap_or(&member.fitting)).round() as u64);
        let awaited = |(own, periods): &(usize, Intervals)| *own == id && !periods.without(&offer.available).is_empty();
        let refuted = member.fitting.intersect(&standing.refuted);
        let (status, reason): (Status, Option<Reason>) = match (&standing.obstacle, refuted.hull()) {
            _ if used.is_some() => (Status::Used, None),
            (Some(obstacle), _) if offer.available.is_empty() => (Status::Incompatible, Some(obstacle.clone())),
            _ if member.fitting.is_empty() => {
                let message = format!("The range holds no whole bucket of {} that it keeps.", offer.grain);
                (Status::Skipped, Some(Code::RangeTooShort.because(message)))
            }
            (_, Some(period)) if refuted == member.fitting => {
                (Status::Incompatible, Some(Code::NotCovered.because(format!("It differs from raw from {period}."))))
            }
            _ if self.hoped.rollups.iter().any(awaited)
                || !standing.unsettled.is_empty() && offer.available.is_empty() =>
            {
                (
                    Status::Skipped,
                    Some(Code::ProofPending.because("It has not yet been proven equal to raw for this range.")),
                )
            }
            _ if self.cut.rollups.is_empty() => {
                (Status::Skipped, Some(Code::Costlier.because("Raw is about as cheap to read, or cheaper.")))
            }
            _ => (Status::Skipped, Some(Code::Costlier.because("Other tables are cheaper to read."))),
        };
        RollupVerdict { table, status, estimated_rows, reason }
    }
}
