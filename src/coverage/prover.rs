//! The background work that plans ask for: estimates, scans and proofs, the cheapest first.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::tracker::background;
use super::{Comparison, Demand, Evidence, Reads, Source, State, Want, Watch};
use crate::catalog::Family;
use crate::error::{Error, ErrorKind, Result};
use crate::reason::Code;
use crate::sql::Expr;
use crate::time::{Interval, Intervals};

/// A period is kept proven for this long after a query has asked for it.
const WANTED_FOR: Duration = Duration::from_secs(600);
/// The queries that ask for work read raw meanwhile, and short ones should not have to share the server with it.
pub const QUERIES_GO_FIRST: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
const ESTIMATE_LASTS: Duration = Duration::from_secs(300);
const MAX_WANTS: usize = 512;
const MAX_ESTIMATES: usize = 4096;
/// One proof reads about this many raw rows, or one bucket, which bounds its memory.
const ROWS_A_PROOF: f64 = 4e6;
const MAX_INTERVALS_A_PROOF: usize = 64;

#[derive(Default)]
pub(super) struct Agenda {
    items: Mutex<Items>,
    working: tokio::sync::watch::Sender<bool>,
}

#[derive(Default)]
struct Items {
    /// What the indices in the items refer to.
    family: Option<Arc<Family>>,
    wants: Vec<Entry>,
    estimates: Vec<(Source, Vec<Expr>)>,
    locate: BTreeSet<Source>,
}

struct Entry {
    want: Want,
    asked_at: Instant,
    /// A query waits for it, so that it is tried even while its periods are being written.
    awaited: bool,
}

enum Job {
    Estimate(Source, Vec<Expr>),
    Locate(Source),
    Prove(Want),
}

impl Watch {
    /// Takes on what a plan for `family` has asked for.
    pub fn request(self: &Arc<Self>, family: &Arc<Family>, demand: Demand, awaited: bool) {
        let mut items = self.agenda.items.lock();
        if !items.family.as_ref().is_some_and(|own| Arc::ptr_eq(own, family)) {
            *items = Items { family: Some(family.clone()), ..Items::default() };
        }
        for want in demand.proofs {
            let same_claim = |entry: &Entry| entry.want.rollup == want.rollup && entry.want.claim == want.claim;
            items.wants.retain(|entry| !same_claim(entry) || !entry.want.periods.without(&want.periods).is_empty());
            items.wants.push(Entry { want, asked_at: Instant::now(), awaited });
        }
        let excess = items.wants.len().saturating_sub(MAX_WANTS);
        items.wants.drain(..excess);
        let has_work = demand.pending || !demand.estimates.is_empty();
        for estimate in demand.estimates {
            if items.estimates.len() < MAX_WANTS && !items.estimates.contains(&estimate) {
                items.estimates.push(estimate);
            }
        }
        items.locate.extend(demand.locate);
        drop(items);
        if has_work {
            self.resume(if awaited { Duration::ZERO } else { QUERIES_GO_FIRST });
        }
    }

    /// Waits until there is nothing more to do for now. `false` if that is for want of budget.
    pub async fn caught_up(&self) -> bool {
        drop(self.agenda.working.subscribe().wait_for(|working| !working).await);
        self.shared.budget.allows_work()
    }

    pub(super) fn resume(self: &Arc<Self>, after: Duration) {
        if self.agenda.working.send_replace(true) {
            return;
        }
        let watch = self.clone();
        self.shared.spawn(async move {
            tokio::time::sleep(after).await;
            while let Some((family, job)) = watch.next_job() {
                let _turn = watch.shared.turn.lock().await;
                let done = match &job {
                    Job::Estimate(source, filter) => watch.estimate(&family, *source, filter).await,
                    Job::Locate(source) => watch.locate(*source).await,
                    Job::Prove(want) => watch.prove(&family, want).await,
                };
                if let Err(error) = done {
                    watch.give_up(&family, &job, &error);
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        });
    }

    /// With no job left it marks the work as ended, under the lock that a new request takes.
    fn next_job(&self) -> Option<(Arc<Family>, Job)> {
        let mut items = self.agenda.items.lock();
        let state = self.state();
        items.wants.retain(|entry| entry.asked_at.elapsed() < WANTED_FOR);
        let current = items.family.as_ref().is_some_and(|family| Arc::ptr_eq(family, &state.family));
        let job = (current && self.shared.budget.allows_work()).then(|| items.next(&state)).flatten();
        if job.is_none() {
            self.agenda.working.send_replace(false);
        }
        Some((state.family.clone(), job?))
    }

    fn give_up(&self, family: &Arc<Family>, job: &Job, error: &Error) {
        tracing::warn!(table = %family.table.name, %error, "Background work failed");
        let mut items = self.agenda.items.lock();
        let mut state = self.state();
        match (job, error.kind) {
            _ if !Arc::ptr_eq(family, &state.family) => {}
            (Job::Prove(want), kind) if kind != ErrorKind::Connection => {
                let code = if crate::catalog::is_denied(error) { Code::MissingGrant } else { Code::NotCovered };
                let reason = code.because(format!("It could not be compared with raw. {error}"));
                state.records[want.rollup].failure = Some((reason, Instant::now() + RETRY_AFTER));
            }
            (Job::Estimate(source, filter), ErrorKind::Server(_)) => {
                state.reads.insert((*source, filter.clone()), (Reads::ALL, Instant::now()));
            }
            // The next query asks again.
            _ => *items = Items::default(),
        }
    }

    async fn locate(&self, source: Source) -> Result<()> {
        let ledger = self.state().ledger_of(source);
        // Only a part that may hold any time reaches back this far.
        let nowhere = Interval::until(i64::MIN + 1).into();
        if let Some(ledger) = ledger
            && self.scan_some(ledger, &nowhere).await?
        {
            self.agenda.items.lock().locate.insert(source);
        }
        Ok(())
    }

    async fn estimate(&self, family: &Arc<Family>, source: Source, filter: &[Expr]) -> Result<()> {
        let (table, time) = match source {
            Source::Raw => (&family.table.name, &family.rollups[0].time),
            Source::Rollup(index) => (&family.rollups[index].store.table, &family.rollups[index].stored_time),
        };
        let (all, middle) = {
            let state = self.state();
            let Some(density) = Arc::ptr_eq(family, &state.family).then(|| state.density(source)).flatten() else {
                return Ok(());
            };
            let all = density.rows(&Interval::ALL.into(), Interval::SUPPORTED);
            let located = density.extent().map(|_| density.reach_back(i64::MAX, (all - density.unlocated) / 3.0));
            (all, located.unwrap_or_else(|| state.now()).max(Interval::SUPPORTED.start))
        };
        let reads =
            self.shared.charged(Reads::estimate(&self.shared.client, (table, time, all), filter, middle)).await?;
        let mut state = self.state();
        if Arc::ptr_eq(family, &state.family) {
            let full = state.reads.len() >= MAX_ESTIMATES;
            state.reads.retain(|_, (_, at)| !full && at.elapsed() < ESTIMATE_LASTS);
            state.reads.insert((source, filter.to_vec()), (reads, Instant::now()));
        }
        Ok(())
    }

    /// Takes one step: reads parts that are in the way, or compares some periods.
    async fn prove(&self, family: &Arc<Family>, want: &Want) -> Result<()> {
        let (rollup, claim) = (&family.rollups[want.rollup], &want.claim);
        let current = |state: &State| Arc::ptr_eq(family, &state.family);
        self.sync_in_background(Instant::now() - super::FRESH_FOR).await?;
        let ledgers = Some(self.state())
            .filter(|state| current(state))
            .map(|state| [state.records[want.rollup].raw, state.records[want.rollup].own]);
        let Some(ledgers) = ledgers else { return Ok(()) };
        for ledger in ledgers {
            if self.scan_some(ledger, &want.periods).await? {
                return Ok(());
            }
        }
        let (marks, periods) = {
            let state = self.state();
            let end = want.periods.hull().map_or(0, |hull| hull.end);
            let start =
                state.tracked(ledgers[0]).map_or(i64::MIN, |raw| raw.ledger.density.reach_back(end, ROWS_A_PROOF));
            let periods = want.periods.within(Interval::from(rollup.grain().floor(start.min(end - 1))));
            let periods: Intervals = periods.iter().rev().take(MAX_INTERVALS_A_PROOF).collect();
            (ledgers.map(|ledger| state.mark(ledger)), periods)
        };
        let comparison = Comparison { raw: &family.table.name, rollup, claim, periods: &periods };
        let outcome = self.shared.charged(comparison.run(&self.shared.client, background)).await?;

        // A verdict holds only if nothing changed while it was being reached. Until it is recorded, nothing rests
        // on these periods, so new parts in them are not read unless we do it here.
        self.sync_in_background(Instant::now()).await?;
        for ledger in ledgers {
            self.scan_some(ledger, &periods).await?;
        }
        let mut state = self.state();
        if !current(&state) {
            return Ok(());
        }
        let doubtful = state.doubtful_since(marks[0]).union(&state.doubtful_since(marks[1])).intersect(&periods);
        let horizon = family.retention(&rollup.time).and_then(|ttl| ttl.horizon(state.now(), &state.zone));
        let expired = horizon
            .filter(|_| rollup.exclusive)
            .map_or_else(Intervals::default, |horizon| Interval::until(horizon).into());
        let steady = periods.without(&rollup.grain().around(&doubtful));
        let (expired, counted) = (rollup.grain().around(&expired), rollup.row_count().is_some());
        state.records[want.rollup].verdicts.record(claim, &steady, &outcome, &expired, counted);
        if !doubtful.is_empty() {
            state.unsettled.push((doubtful, Instant::now()));
            drop(state);
            self.agenda
                .items
                .lock()
                .wants
                .iter_mut()
                .filter(|entry| entry.want.rollup == want.rollup)
                .for_each(|entry| entry.awaited = false);
        }
        Ok(())
    }
}

impl Items {
    fn next(&mut self, state: &State) -> Option<Job> {
        if let Some(source) = self.locate.pop_first() {
            return Some(Job::Locate(source));
        }
        if let Some((source, filter)) = self.estimates.pop() {
            return Some(Job::Estimate(source, filter));
        }
        let missing = |entry: &Entry| {
            let standing = state.standing(entry.want.rollup, &entry.want.claim);
            let periods = entry.want.periods.without(&standing.proven).without(&standing.refuted);
            let periods = if entry.awaited { periods } else { periods.without(&standing.unsettled) };
            (standing.obstacle.is_none() && !periods.is_empty()).then(|| Want { periods, ..entry.want.clone() })
        };
        let open: Vec<Want> = self.wants.iter().filter_map(missing).collect();
        let length = |want: &&Want| want.periods.iter().map(Interval::length).fold(0, i64::saturating_add);
        let mut job = open.iter().min_by_key(length)?.clone();
        // One read of raw also serves the other claims on the same buckets that it can.
        let last = job.periods.iter().next_back()?;
        for other in open.iter().filter(|other| other.rollup == job.rollup && other.periods.overlaps(last)) {
            let (own, theirs) = (&job.claim.dimensions, &other.claim.dimensions);
            let fits = job.claim.measures.union(&other.claim.measures).count() <= Comparison::MAX_MEASURES;
            // Finer groups may differ where these agree, so what they have refuted says nothing about this claim.
            let undecided = !state.standing(other.rollup, &other.claim).refuted.overlaps(last);
            if fits && (own == theirs || undecided && (own.is_subset(theirs) || theirs.is_subset(own))) {
                job.claim.dimensions.extend(theirs);
                job.claim.measures.extend(&other.claim.measures);
            }
        }
        Some(Job::Prove(job))
    }
}
