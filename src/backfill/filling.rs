//! One table's turn: what each period needs, and doing it until it holds.

use std::time::Duration;

use itertools::Itertools;

use super::select::{Selector, Sound};
use super::staging::Staging;
use super::target::Target;
use super::{Report, Wishes};
use crate::error::{Error, Result};
use crate::time::{Interval, Intervals};
use crate::verify::{Census, Counts, Differences, Period, Progress, ROWS_A_COMPARISON, Session};

/// A bucket that is written during each of so many rounds is left for a later run.
const ROUNDS: u32 = 20;
/// One that is wrong after so many rounds without a write cannot be put right.
const CALM_ROUNDS: u32 = 3;

pub(super) struct Filling<'a> {
    session: &'a Session,
    target: &'a Target<'a>,
    selector: Selector<'a>,
    census: Census<'a>,
    /// `None` in a dry run.
    staging: Option<Staging<'a>>,
    repair: bool,
    /// Raw may begin midway through this bucket, so more rows than raw's are history there.
    first_bucket: Interval,
    filled: Intervals,
    repaired: Intervals,
    differing: Intervals,
    history: Intervals,
    busy: Intervals,
    unfillable: Intervals,
}

/// What one look at some periods has found.
struct Findings {
    held: Counts,
    /// Raw has rows and the rollup none.
    empty: Intervals,
    /// No group has more rows than in raw, and some have fewer.
    short: Intervals,
    wrong: Intervals,
    /// Written meanwhile, so that nothing is known.
    moved: Intervals,
}

impl<'a> Filling<'a> {
    /// Also gives the periods in which the table now equals raw.
    pub(super) async fn run(
        session: &'a Session,
        target: &'a Target<'a>,
        sound: &'a Sound,
        wishes: Wishes,
        progress: &dyn Progress,
    ) -> Result<(Report, Intervals)> {
        let (whole, grain) = (&target.whole, target.whole.rollup.grain());
        check_repair(target, wishes)?;
        // An insert that began before the view existed passes it by.
        session.await_inserts(&target.table().name).await?;
        let first_row = whole.first_row(session).await?.unwrap_or(Interval::SUPPORTED.end);
        let range = Interval::new(grain.floor(wishes.range.start.max(first_row)), grain.ceil(wishes.range.end));
        let range = range.intersect(whole.unexpired(session));
        let (filled, repaired, differing, history, busy, unfillable) = Default::default();
        let mut filling = Self {
            session,
            target,
            selector: Selector { session, target, sound },
            census: Census::take(whole, session, range).await?,
            staging: if wishes.dry_run { None } else { Some(Staging::create(session, target).await?) },
            repair: wishes.repair,
            first_bucket: Interval::new(grain.floor(first_row), grain.ceil(first_row)),
            filled,
            repaired,
            differing,
            history,
            busy,
            unfillable,
        };
        let done = filling.all_steps(range, progress).await;
        let removed = match &filling.staging {
            Some(staging) => staging.remove().await,
            None => Ok(()),
        };
        done.and(removed)?;
        let unsound = [&filling.differing, &filling.history, &filling.busy, &filling.unfillable];
        let sound = Intervals::from(range).without(&unsound.into_iter().flat_map(Intervals::iter).collect());
        Ok((filling.report(), sound))
    }

    async fn all_steps(&mut self, range: Interval, progress: &dyn Progress) -> Result<()> {
        let steps = self.census.steps(range, self.session.limits.rows_a_step);
        let steps = steps.into_iter().map(|step| (step, self.census.rows(&step.into()))).collect_vec();
        progress.planned(steps.iter().map(|(_, rows)| rows).sum());
        for (step, rows) in steps {
            self.step(step.into()).await?;
            progress.done(rows);
        }
        Ok(())
    }

    async fn step(&mut self, mut open: Intervals) -> Result<()> {
        let mut calm = 0;
        for round in 0..ROUNDS {
            if round > 0 {
                // Out of step with whatever writes at a fixed rate.
                tokio::time::sleep(Duration::from_millis(rand::random_range(0..20 * u64::from(round)))).await;
                self.census.recount(&open).await?;
            }
            let (again, moved) = self.round(&open.within(self.target.whole.unexpired(self.session))).await?;
            (open, calm) = (again, if moved { 0 } else { calm + 1 });
            if open.is_empty() || calm == CALM_ROUNDS {
                self.unfillable = self.unfillable.union(&open);
                return Ok(());
            }
        }
        self.busy = self.busy.union(&open);
        Ok(())
    }

    /// Gives the periods that need another look, and whether inserts are the cause.
    async fn round(&mut self, periods: &Intervals) -> Result<(Intervals, bool)> {
        let Findings { held, empty, short, wrong, moved } = self.examine(periods).await?;
        // What this run has written has no rows but raw's, so it can be written again without a thought.
        let own = wrong.intersect(&self.filled.union(&self.repaired));
        let wrong = wrong.without(&own);
        self.history = self.history.union(&wrong.within(self.first_bucket));
        let wrong = wrong.without(&self.history);
        let (repairs, left) = if self.repair { (wrong, Intervals::default()) } else { (Intervals::default(), wrong) };
        let fills = empty.union(&short).without(&self.repaired);
        // Without a count, a missing group does not show that the other groups hold no more than raw's.
        let counted = self.target.pairs.iter().all(|pair| pair.counts_rows());
        let doubtful = if counted { repairs.clone() } else { repairs.union(&short.without(&self.filled)) };
        let writes = self.census.bridged(&empty.union(&short).union(&own).union(&repairs), &held).intersect(periods);
        self.differing = self.differing.union(&self.census.bridged(&left, &held));
        self.filled = self.filled.union(&self.census.bridged(&fills, &held));
        self.repaired = self.repaired.union(&self.census.bridged(&repairs, &held));

        let Some(staging) = self.staging.as_mut().filter(|_| !writes.is_empty()) else { return Ok((moved, true)) };
        if !doubtful.is_empty() {
            staging.back_up(&doubtful).await?;
        }
        let mut insertions = Vec::new();
        for link in &self.target.links {
            insertions.push(self.selector.insertion(link, &writes).await?);
        }
        staging.stage(&insertions).await?;
        staging.await_inserts().await?;
        let whole = &self.target.whole;
        let occupied = whole.buckets(whole.held(self.session, &writes).await?.into_keys());
        staging.publish(&self.census.bridged(&occupied, &held).intersect(&writes)).await?;
        let moved = moved.union(&self.census.recount(&writes).await?);
        // Only a bucket from which something was deleted can lack a row, but a count is cheap enough to check all.
        let again = match self.goes_by_totals() {
            true => whole.unequal(&whole.held(self.session, &writes).await?, &self.census.within(&writes).collect()),
            false => occupied,
        };
        Ok((again.union(&moved), !moved.is_empty()))
    }

    /// Whether a bucket that counts as many rows as raw needs no closer look.
    fn goes_by_totals(&self) -> bool {
        matches!(self.target.pairs.as_slice(), [only] if only.counts_rows() && only.rollup.stored_filter.is_empty())
    }

    async fn examine(&mut self, periods: &Intervals) -> Result<Findings> {
        let whole = &self.target.whole;
        self.session.await_inserts(&self.target.table().name).await?;
        let held = whole.held(self.session, periods).await?;
        let raw: Counts = self.census.within(periods).collect();
        let empty = whole.buckets(raw.keys().copied().filter(|start| !held.contains_key(start)));
        let written = self.filled.union(&self.repaired);
        let tallies = |(start, rows): (&i64, &u64)| {
            let trusted = !self.repair || written.overlaps(Interval::new(*start, start + 1));
            trusted && self.goes_by_totals() && raw.get(start) == Some(rows)
        };
        let suspect = whole.buckets(held.iter().filter(|bucket| !tallies(*bucket)).map(|(start, _)| *start));

        let mut found = Differences::default();
        let compared = self.census.bridged(&suspect, &held);
        for part in compared.hull().into_iter().flat_map(|hull| self.census.steps(hull, ROWS_A_COMPARISON)) {
            for pair in &self.target.pairs {
                found.absorb(&pair.compare(self.session, &compared.within(part)).await?, &suspect);
            }
        }
        // Where every value agrees, inserts cannot be the cause, unless they make up for what this run has missed.
        let agreed = suspect.without(&found.all).without(&written);
        let judged = self.census.bridged(&whole.buckets(held.keys().copied()), &held).intersect(periods);
        let moved = self.census.recount(&judged).await?.without(&agreed);
        let short = found.short.without(&found.surplus).without(&moved);
        Ok(Findings { held, empty, wrong: found.all.without(&short).without(&moved), short, moved })
    }

    fn report(&self) -> Report {
        let unfinished = self.busy.union(&self.unfillable);
        let (filled, repaired) = (self.filled.without(&unfinished), self.repaired.without(&unfinished));
        Report {
            table: self.target.whole.rollup.name.to_string(),
            rows: self.census.rows(&filled.union(&repaired)),
            filled: Period::all(&filled),
            repaired: Period::all(&repaired),
            backup: self.staging.as_ref().and_then(|staging| staging.backup.as_ref()).map(ToString::to_string),
            differing: Period::all(&self.differing),
            busy: Period::all(&self.busy),
            unfillable: Period::all(&self.unfillable),
        }
    }
}

/// A repair must know from when on raw is whole.
fn check_repair(target: &Target, wishes: Wishes) -> Result<()> {
    let raw = &target.family.table;
    let inputs = target.pairs.iter().flat_map(|pair| pair.rollup.inputs()).flat_map(|input| input.columns());
    let columns_expire = inputs.filter_map(|name| raw.column(name)).any(|column| column.expires);
    let rows_expire = !raw.expiry.is_empty() && !target.whole.knows_retention();
    if wishes.repair && wishes.range.start == Interval::ALL.start && (columns_expire || rows_expire) {
        return Err(Error::input(format!(
            "{} has a TTL that is not of the form `time + interval`, or one on a column, so a repair could replace \
             history with what is left of it. Say with --from since when raw is whole.",
            raw.name
        )));
    }
    Ok(())
}
