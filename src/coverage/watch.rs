//! Keeping one family's state fresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use parking_lot::{Mutex, MutexGuard};

use super::listing::Listing;
use super::part::Part;
use super::poll::{Grants, Poll};
use super::prover::Agenda;
use super::state::LedgerId;
use super::tracker::{Shared, background};
use super::{Evidence, Footing, Mark, State, Subject, Want};
use crate::catalog::{Family, Schema, Store};
use crate::error::{Error, Result};
use crate::sql::TableName;
use crate::time::Intervals;

/// How old what an answer rests on may be. Users are promised two seconds.
pub const FRESH_FOR: Duration = Duration::from_millis(1900);
const POLL_EVERY: Duration = Duration::from_secs(1);
/// Reads for the cache come in bursts, and those of one such moment are confirmed by one poll.
const SHARED_POLL_WITHIN: Duration = Duration::from_millis(250);
/// A table is polled for this long after a query, so that the next refresh need not wait for a poll.
const IN_USE_FOR: Duration = Duration::from_secs(70);
/// New parts that take no longer than this to read are read at once, since the alternative is raw.
const QUICK_SCAN: Duration = Duration::from_millis(400);
const BATCH_SCAN: Duration = Duration::from_secs(2);
const SCAN_OVERHEAD: Duration = Duration::from_millis(10);
const MAX_PARTS_A_SCAN: usize = 500;
const GRANTS_LAST: Duration = Duration::from_secs(30);

pub struct Watch {
    pub(super) shared: Arc<Shared>,
    table: TableName,
    state: Mutex<State>,
    /// Held from a poll until the new parts are read. It keeps when all grants were last tried.
    syncing: tokio::sync::Mutex<Instant>,
    /// When the poll was sent that the state is complete for. `None` while new parts are being read.
    synced_at: Mutex<Option<Instant>>,
    /// When a query last used it. `None` while nothing polls.
    used_at: Mutex<Option<Instant>>,
    /// The last list of the rollups' parts, with when it was asked for. Held while the next is.
    pub(super) listed: tokio::sync::Mutex<Option<(Arc<Listing>, Instant)>>,
    pub(super) agenda: Agenda,
}

impl Watch {
    pub(super) fn new(shared: Arc<Shared>, state: State) -> Self {
        let (table, syncing) = (state.family.table.name.clone(), Instant::now().into());
        let (synced_at, used_at, listed, agenda) = Default::default();
        Self { shared, table, state: Mutex::new(state), syncing, synced_at, used_at, listed, agenda }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Whether the server's views are still those that the family was built from.
    pub fn follows(&self, schema: &Arc<Schema>) -> bool {
        let mut state = self.state();
        let same = Arc::ptr_eq(&state.schema, schema)
            || state.schema.downstream(&self.table) == schema.downstream(&self.table)
                && state.schema.related(&self.table) == schema.related(&self.table);
        if same {
            state.schema = schema.clone();
        }
        same
    }

    /// What it would take to make the state show every change at `since`, if it is whole and merely older than that.
    pub fn overdue_poll(&self, since: Instant) -> Option<Duration> {
        let (synced_at, state) = ((*self.synced_at.lock())?, self.state());
        (synced_at < since && state.polled_at.is_some() && state.obstacle().is_none()).then_some(state.poll_took)
    }

    fn is_synced(&self, since: Instant) -> bool {
        self.synced_at.lock().is_some_and(|at| at >= since) && self.state().polled_at.is_some()
    }

    /// Makes the state show every change that the server showed at `since`.
    pub async fn sync(&self, since: Instant) -> Result<()> {
        let schema = self.shared.catalog(None).await?.schema.clone();
        if self.is_synced(since) && self.follows(&schema) {
            return Ok(());
        }
        let mut grants_tried_at = self.syncing.lock().await;
        if !self.follows(&schema) {
            self.reload(None).await?;
        } else if self.is_synced(since) {
            return Ok(());
        }
        let mut grants = self.state().grants;
        if grants_tried_at.elapsed() > GRANTS_LAST {
            (grants, *grants_tried_at) = (Grants::ALL, Instant::now());
        }
        for _ in 0..3 {
            let sent_at = Instant::now();
            let Some(poll) = self.poll(grants).await? else {
                self.reload(Some(sent_at)).await?;
                continue;
            };
            *self.synced_at.lock() = None;
            self.state().apply_poll(poll, sent_at);
            let complete = self.scan_new_parts().await?;
            *self.synced_at.lock() = Some(sent_at);
            if complete {
                break;
            }
        }
        if self.is_synced(since) {
            Ok(())
        } else {
            Err(Error::internal(format!("The definition of {} keeps changing.", self.table)))
        }
    }

    /// The same at the budget's cost. A poll that a query waits for is that query's, or alerts would starve proofs.
    pub(super) async fn sync_in_background(&self, since: Instant) -> Result<()> {
        if !self.is_synced(since) {
            self.shared.budget.spend(self.state().poll_took);
        }
        self.sync(since).await
    }

    /// `None` if a table has been redefined.
    async fn poll(&self, grants: Grants) -> Result<Option<Poll>> {
        let (family, digest_sql, digest) = {
            let state = self.state();
            (state.family.clone(), state.digest_sql.clone(), state.digest)
        };
        let itself = Store { table: self.table.clone(), local: family.table.clone(), cluster: None };
        let rollups = family.rollups.iter().map(|rollup| &rollup.store);
        let stores: Vec<&Store> = [family.raw.as_ref().unwrap_or(&itself)].into_iter().chain(rollups).collect();
        let poll = Poll::take(&self.shared.client, &stores, &digest_sql, grants).await?;
        Ok(Some(poll).filter(|poll| poll.digest == digest))
    }

    async fn reload(&self, since: Option<Instant>) -> Result<()> {
        let catalog = self.shared.catalog(since).await?;
        let loaded = self.shared.load(&catalog, &self.table).await?;
        let new = loaded.ok_or_else(|| Error::input(format!("There is no table {}.", self.table)))?;
        let mut state = self.state();
        let old = std::mem::replace(&mut *state, new);
        state.inherit(old);
        Ok(())
    }

    /// Reads the parts that hide something of interest. `false` if one was merged away meanwhile.
    async fn scan_new_parts(&self) -> Result<bool> {
        let batches: Vec<_> = {
            let state = self.state();
            let unread = state.ledgers.iter().filter(|tracked| !tracked.ledger.unknown.is_empty());
            unread
                .filter_map(|tracked| batch(&state, tracked.id, &state.interest(tracked.id), QUICK_SCAN, false))
                .collect()
        };
        Ok(try_join_all(batches.iter().map(|batch| self.scan(batch))).await?.into_iter().all(|complete| complete))
    }

    async fn scan(&self, Batch { ledger, subject, parts }: &Batch) -> Result<bool> {
        // Scans come with every insert. On a busy server most of their time is waiting, which must not starve proofs.
        let at_most = SCAN_OVERHEAD + 2 * parts.iter().map(|part| subject.cost(part)).sum::<Duration>();
        let scanned = self.shared.charged_up_to(at_most, subject.scan(&self.shared.client, parts, background)).await?;
        let complete = scanned.len() == parts.len();
        self.state().apply_scan(*ledger, scanned);
        Ok(complete)
    }

    /// Reads some of the parts that may have rows in `periods`. `false` if there are none.
    pub(super) async fn scan_some(&self, ledger: LedgerId, periods: &Intervals) -> Result<bool> {
        let Some(batch) = batch(&self.state(), ledger, periods, BATCH_SCAN, true) else { return Ok(false) };
        if !self.scan(&batch).await? {
            self.sync_in_background(Instant::now()).await?;
        }
        Ok(true)
    }

    /// Runs `read`, which reads `periods` of the subject, so that a later change to them can be told by the mark.
    /// `None` if the budget is spent, or if a proof that the read rests on no longer stands.
    pub async fn read_marked<T>(
        &self,
        subject: Subject,
        periods: &Intervals,
        (family, rests_on): (&Arc<Family>, &[Want]),
        read: impl Future<Output = Result<T>>,
    ) -> Result<Option<(T, Mark)>> {
        let turn = self.shared.turn.lock().await;
        let ledger = self.state().hold(subject, periods);
        self.sync_in_background(Instant::now() - POLL_EVERY).await?;
        while self.shared.budget.allows_work() && self.scan_some(ledger, periods).await? {}
        let (mark, footings) = {
            let state = self.state();
            let stands =
                |want: &Want| want.periods.without(&state.standing(want.rollup, &want.claim).proven).is_empty();
            if !self.shared.budget.allows_work() || !Arc::ptr_eq(family, &state.family) || !rests_on.iter().all(stands)
            {
                return Ok(None);
            }
            (state.mark(ledger), rests_on.iter().map(|want| Footing::of(&state, want)).collect::<Vec<_>>())
        };
        let result = self.shared.charged(read).await?;
        let read_at = Instant::now();
        drop(turn);
        tokio::time::sleep(SHARED_POLL_WITHIN).await;
        self.sync_in_background(read_at).await?;
        let state = self.state();
        let stands = Arc::ptr_eq(family, &state.family) && footings.iter().all(|footing| footing.is_untouched(&state));
        Ok(stands.then_some((result, mark)))
    }

    /// Keeps the table polled for a while.
    pub fn keep_fresh(self: &Arc<Self>) {
        if self.used_at.lock().replace(Instant::now()).is_some() {
            return;
        }
        let weak = Arc::downgrade(self);
        self.shared.spawn(async move {
            loop {
                tokio::time::sleep(POLL_EVERY).await;
                let Some(watch) = weak.upgrade() else { return };
                if watch.used_at.lock().take_if(|at| at.elapsed() > IN_USE_FOR).is_some() {
                    return;
                }
                if !watch.shared.budget.allows_work() {
                    continue;
                }
                // The table or the server is gone. The next query starts the polls again.
                if watch.sync_in_background(Instant::now() - POLL_EVERY / 4).await.is_err() {
                    *watch.used_at.lock() = None;
                    return;
                }
                watch.resume(Duration::ZERO);
            }
        });
    }
}

struct Batch {
    ledger: LedgerId,
    subject: Arc<Subject>,
    parts: Vec<Part>,
}

/// The cheapest unread parts that overlap `periods`, within a limit. `at_least_one` lets the first one pass it.
fn batch(state: &State, ledger: LedgerId, periods: &Intervals, limit: Duration, at_least_one: bool) -> Option<Batch> {
    let tracked = state.tracked(ledger)?;
    let mut unread: Vec<&Part> = tracked.ledger.unread().filter(|part| periods.overlaps(part.span)).collect();
    unread.sort_by_key(|part| part.rows);
    let mut total = Duration::ZERO;
    let fits = |part: &&Part| {
        let first = total.is_zero();
        total += tracked.subject.cost(part);
        total <= limit || first && at_least_one
    };
    let parts: Vec<Part> = unread.into_iter().take_while(fits).take(MAX_PARTS_A_SCAN).cloned().collect();
    (!parts.is_empty()).then(|| Batch { ledger, subject: tracked.subject.clone(), parts })
}
