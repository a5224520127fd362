//! Drawing the indicator from a plan.

use itertools::Itertools;

use super::block::Route;
use super::choice::{Choice, Expired};
use super::cut::Cut;
use super::indicator::{Indicator, Note, RollupVerdict, Segment, Status};
use crate::catalog::Family;
use crate::reason::{Code, Reason};
use crate::sql::TableName;
use crate::time::{Interval, Intervals, millis};

/// The reasons of rollups, from the one that came nearest to being used.
const NEAREST_FIRST: [Code; 10] = [
    Code::ProofPending,
    Code::NotCovered,
    Code::RowPolicy,
    Code::MissingGrant,
    Code::Costlier,
    Code::RangeTooShort,
    Code::Granularity,
    Code::MissingState,
    Code::MissingDimension,
    Code::FilterNotImplied,
];

fn nearness(verdict: &RollupVerdict) -> (bool, usize) {
    let rank =
        |reason: &Reason| NEAREST_FIRST.iter().position(|code| *code == reason.code).unwrap_or(NEAREST_FIRST.len());
    (verdict.status != Status::Used, verdict.reason.as_ref().map_or(0, rank))
}

pub(super) fn misfit(table: &TableName, reason: &Reason) -> RollupVerdict {
    RollupVerdict {
        table: table.to_string(),
        status: Status::Incompatible,
        estimated_rows: None,
        reason: Some(reason.clone()),
    }
}

pub(super) fn segment(table: &TableName, period: Interval, cached: bool) -> Segment {
    Segment { table: table.to_string(), from: millis(period.start), to: millis(period.end), cached }
}

/// The table that a cut reads each period from.
pub(super) fn origins(choice: &Choice, family: &Family, cut: &Cut) -> Vec<(TableName, Interval)> {
    let rollups =
        cut.rollups.iter().map(|(id, periods)| (&family.rollups[choice.team.members[*id].rollup].name, periods));
    let tables = rollups.chain([(&family.table.name, &cut.raw)]);
    tables.flat_map(|(table, periods)| periods.iter().map(|period| (table.clone(), period))).collect()
}

pub(super) fn route(
    choice: &Choice,
    family: &Family,
    route: &Route,
    expired: Option<Expired>,
    indicator: &mut Indicator,
) {
    let cached = route.cached.iter().flat_map(|(_, chunk)| &chunk.origins).map(|(table, _)| table).unique();
    let cached = cached
        .flat_map(|table| route.cached_from(table).iter().map(|period| (table.clone(), period, true)).collect_vec());
    let fresh = origins(choice, family, &route.cut).into_iter().map(|(table, period)| (table, period, false));
    let mut accelerated = false;
    for (table, period, cached) in fresh.chain(cached).sorted_by_key(|(_, period, _)| period.start) {
        accelerated |= table != family.table.name;
        indicator.segments.push(segment(&table, period, cached));
    }
    indicator.accelerated |= accelerated;

    let mut note = |code, warning, message| indicator.notes.push(Note { code, warning, message });
    if let Some(sketch) = choice.team.recipe.borrowed_sketch.as_ref().filter(|_| accelerated) {
        note("sketch", false, format!("Quantiles come from the rollup's {sketch} states."));
    }
    for (id, periods) in &route.cut.rollups {
        if let Some(period) = periods.without(&choice.standings[*id].proven).hull() {
            let name = &family.rollups[choice.team.members[*id].rollup].name;
            note("unproven", false, format!("That {name} equals raw from {period} is declared, not proven."));
        }
    }
    for (id, _) in &route.cut.rollups {
        let member = &choice.team.members[*id];
        if let Some(period) = choice.standings[*id].refuted.intersect(&member.fitting).hull() {
            let name = &family.rollups[member.rollup].name;
            note("not_covered", false, format!("{name} is not used where it differs from raw, within {period}."));
        }
    }
    let Some(expired) = expired.filter(|expired| !expired.surely.is_empty()) else { return };
    let served: Intervals = route.cut.rollups.iter().flat_map(|(_, periods)| periods.iter()).collect();
    let raw = &family.table.name;
    // Less than a bucket at either end of the range is what "whole buckets" leaves out.
    let finest = route.cut.rollups.iter().map(|(id, _)| choice.offers[*id].grain).min_by_key(|grain| grain.length());
    let lost = finest.map_or_else(|| route.cut.raw.clone(), |grain| grain.inside(&route.cut.raw));
    if let Some(period) = served.within(expired.possibly).hull() {
        note(
            "raw_expired",
            false,
            format!("{raw} has expired from {period}. Rollups answer for that, in whole buckets."),
        );
    }
    if let Some(period) = lost.within(expired.possibly).hull().filter(|_| lost.overlaps(expired.surely)) {
        indicator.notes.push(missing(raw, period));
    }
}

pub(super) fn missing(raw: &TableName, period: Interval) -> Note {
    let message = format!("Data from {period} is missing: {raw} has expired, and no rollup answered for that period.");
    Note { code: "missing_period", warning: true, message }
}

/// `taken` is the choice that is carried out.
pub(super) fn verdicts(
    choices: &[Choice],
    family: &Family,
    taken: Option<(&Choice, &Route)>,
    indicator: &mut Indicator,
) {
    for choice in choices {
        for (id, member) in choice.team.members.iter().enumerate() {
            let name = &family.rollups[member.rollup].name;
            let used = taken.filter(|(own, _)| std::ptr::eq(*own, choice)).map(|(_, route)| {
                let fresh =
                    route.cut.rollups.iter().filter(|(own, _)| *own == id).flat_map(|(_, periods)| periods.iter());
                route.cached_from(name).iter().chain(fresh).collect::<Intervals>()
            });
            indicator.rollups.push(choice.verdict(id, name.to_string(), used.as_ref().filter(|used| !used.is_empty())));
        }
    }
}

/// Leaves one verdict for each table, and names the reason for a query that was not accelerated.
pub(super) fn finish(indicator: &mut Indicator, of_blocks: Option<Reason>) {
    let verdicts = std::mem::take(&mut indicator.rollups).into_iter().sorted_by_key(nearness);
    indicator.rollups = verdicts.unique_by(|verdict| verdict.table.clone()).collect();
    if indicator.accelerated {
        indicator.min_interval_seconds = None;
    } else {
        let nearest = indicator.rollups.first().and_then(|verdict| {
            verdict.reason.as_ref().map(|reason| reason.code.because(format!("{}: {}", verdict.table, reason.message)))
        });
        indicator.reason = of_blocks.or(nearest).or_else(|| Some(Code::NoRollup.because("The table has no rollups.")));
    }
    indicator.rollups.sort_by_key(|verdict| verdict.status);
    indicator.segments = std::mem::take(&mut indicator.segments).into_iter().unique().collect();
    indicator.notes.dedup();
}
