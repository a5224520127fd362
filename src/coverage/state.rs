//! Everything that is known of one family's data. It does no I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::ledger::{Digests, Ledger};
use super::part::PartKey;
use super::poll::{Grants, Poll};
use super::verdicts::Verdicts;
use super::{Claim, Density, Evidence, Policy, Reads, Source, Standing, Subject};
use crate::catalog::{Family, Loaded, Schema};
use crate::reason::{Code, Reason};
use crate::sql::{Expr, TableName};
use crate::time::{Interval, Intervals, Nanos, Zone};

/// A period that has just changed is likely to change again.
const SETTLES_IN: Duration = Duration::from_secs(2);
/// Ledgers that only the cache needs.
const MAX_EXTRA_LEDGERS: usize = 4;

pub(super) type LedgerId = u64;

#[derive(Debug)]
pub(super) struct Tracked {
    pub(super) id: LedgerId,
    pub(super) subject: Arc<Subject>,
    pub(super) ledger: Ledger,
    /// Where cached results rest on it.
    held: Intervals,
}

#[derive(Debug)]
pub(super) struct Record {
    pub(super) raw: LedgerId,
    pub(super) own: LedgerId,
    pub(super) verdicts: Verdicts,
    declared: Intervals,
    /// Why its last proof could not run.
    pub(super) failure: Option<(Reason, Instant)>,
}

/// A moment in a ledger's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    ledger: LedgerId,
    generation: u64,
}

#[derive(Debug)]
pub struct State {
    pub family: Arc<Family>,
    pub zone: Zone,
    /// It changes whenever one of the family's tables is redefined.
    pub digest: u64,
    /// When the last poll was sent.
    pub polled_at: Option<Instant>,
    /// What the next is expected to take.
    pub(super) poll_took: Duration,
    pub(super) schema: Arc<Schema>,
    pub(super) digest_sql: String,
    pub(super) ledgers: Vec<Tracked>,
    /// One for each rollup.
    pub(super) records: Vec<Record>,
    pub(super) reads: HashMap<(Source, Vec<Expr>), (Reads, Instant)>,
    pub(super) grants: Grants,
    pub(super) unsettled: Vec<(Intervals, Instant)>,
    filtered: Vec<(TableName, Reason)>,
    mutating: bool,
    clock: (Nanos, Instant),
}

impl State {
    pub(super) fn new(loaded: Loaded, zone: Zone, policy: &dyn Policy) -> Self {
        let mut family = loaded.family;
        family.exclude(|table| policy.excludes(table));
        let mut state = Self {
            family: Arc::new(family),
            zone,
            digest: loaded.digest,
            polled_at: None,
            poll_took: Duration::ZERO,
            schema: loaded.schema,
            digest_sql: loaded.digest_sql,
            ledgers: Vec::new(),
            records: Vec::new(),
            reads: HashMap::new(),
            grants: Grants::ALL,
            unsettled: Vec::new(),
            filtered: Vec::new(),
            mutating: false,
            clock: (crate::time::nanos(jiff::Timestamp::now()), Instant::now()),
        };
        let family = state.family.clone();
        let Ok(raw) = &family.raw else { return state };
        for rollup in &family.rollups {
            let inputs = family.rollups.iter().flat_map(|rollup| rollup.inputs());
            let record = Record {
                raw: state.track(Subject::new(raw, &rollup.time, inputs)),
                own: state.track(Subject::of_rollup(rollup)),
                verdicts: Verdicts::default(),
                declared: rollup.grain().inside(&policy.declared(&rollup.name)),
                failure: None,
            };
            state.records.push(record);
        }
        state
    }

    /// Keeps what was found out under earlier definitions, as far as it still means the same.
    pub(super) fn inherit(&mut self, mut old: Self) {
        for tracked in &mut self.ledgers {
            let Some(index) = old.ledgers.iter().position(|own| own.subject == tracked.subject) else { continue };
            let known = old.ledgers.swap_remove(index);
            for id in self.records.iter_mut().flat_map(|record| [&mut record.raw, &mut record.own]) {
                *id = if *id == tracked.id { known.id } else { *id };
            }
            *tracked = Tracked { subject: tracked.subject.clone(), ..known };
        }
        for (index, record) in self.records.iter_mut().enumerate() {
            let rollup = &self.family.rollups[index];
            let same_ttl = |family: &Family| family.retention(&rollup.time) == self.family.retention(&rollup.time);
            let known = old.family.rollups.iter().position(|own| own == rollup).filter(|_| same_ttl(&old.family));
            if let Some(known) = known
                .map(|index| &mut old.records[index])
                .filter(|known| (known.raw, known.own) == (record.raw, record.own))
            {
                record.verdicts = std::mem::take(&mut known.verdicts);
            }
        }
    }

    fn track(&mut self, subject: Subject) -> LedgerId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        if let Some(known) = self.ledgers.iter().find(|tracked| tracked.subject.covers(&subject)) {
            return known.id;
        }
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        self.ledgers.push(Tracked {
            id,
            subject: Arc::new(subject),
            ledger: Ledger::default(),
            held: Intervals::default(),
        });
        // It knows no parts until the next poll.
        self.polled_at = None;
        id
    }

    /// Starts to keep track of `periods` for the cache.
    pub(super) fn hold(&mut self, subject: Subject, periods: &Intervals) -> LedgerId {
        let id = self.track(subject);
        let is_extra =
            |tracked: &Tracked| self.records.iter().all(|record| record.raw != tracked.id && record.own != tracked.id);
        if self.ledgers.iter().filter(|tracked| is_extra(tracked)).count() > MAX_EXTRA_LEDGERS
            && let Some(oldest) = self.ledgers.iter().position(|tracked| is_extra(tracked) && tracked.id != id)
        {
            self.ledgers.remove(oldest);
        }
        for tracked in self.ledgers.iter_mut().filter(|tracked| tracked.id == id) {
            tracked.held = tracked.held.union(periods);
        }
        id
    }

    pub(super) fn tracked(&self, id: LedgerId) -> Option<&Tracked> {
        self.ledgers.iter().find(|tracked| tracked.id == id)
    }

    pub(super) fn ledger_of(&self, source: Source) -> Option<LedgerId> {
        match source {
            Source::Raw => self.records.first().map(|record| record.raw).or(self.ledgers.first().map(|only| only.id)),
            Source::Rollup(index) => self.records.get(index).map(|record| record.own),
        }
    }

    /// The server's clock.
    pub fn now(&self) -> Nanos {
        self.clock.0 + self.clock.1.elapsed().as_nanos() as Nanos
    }

    pub(super) fn apply_poll(&mut self, poll: Poll, sent_at: Instant) {
        for index in 0..self.ledgers.len() {
            let tracked = &mut self.ledgers[index];
            let changed = tracked.ledger.list(poll.listing.parts_of(&tracked.subject));
            self.forget(self.ledgers[index].id, &changed);
        }
        self.unsettled.retain(|(_, since)| since.elapsed() < SETTLES_IN);
        (self.grants, self.mutating, self.filtered) = (poll.grants, poll.mutating, poll.filtered);
        // The last one alone may have met a busy moment.
        self.poll_took =
            if self.poll_took.is_zero() { sent_at.elapsed() } else { sent_at.elapsed().min(self.poll_took * 9 / 8) };
        (self.polled_at, self.clock) = (Some(sent_at), (poll.now, sent_at + sent_at.elapsed() / 2));
    }

    pub(super) fn apply_scan(&mut self, id: LedgerId, scanned: Vec<(PartKey, Digests)>) {
        let Some(tracked) = self.ledgers.iter_mut().find(|tracked| tracked.id == id) else { return };
        let changed = tracked.ledger.record(scanned);
        self.forget(id, &changed);
    }

    fn forget(&mut self, id: LedgerId, changed: &Intervals) {
        let lost = changed.intersect(&self.interest(id));
        if lost.is_empty() {
            return;
        }
        for (record, rollup) in self.records.iter_mut().zip(&self.family.rollups) {
            if record.raw == id || record.own == id {
                record.verdicts.forget(&rollup.grain().around(&lost));
            }
        }
        if self.records.iter().any(|record| record.raw == id) {
            self.unsettled.push((lost, Instant::now()));
        }
    }

    /// The periods for which something rests on a ledger.
    pub(super) fn interest(&self, id: LedgerId) -> Intervals {
        let resting = self.records.iter().filter(|record| record.raw == id || record.own == id);
        resting
            .flat_map(|record| record.verdicts.judged())
            .chain(self.tracked(id).into_iter().flat_map(|own| own.held.iter()))
            .collect()
    }

    pub(super) fn mark(&self, ledger: LedgerId) -> Mark {
        Mark { ledger, generation: self.tracked(ledger).map_or(0, |tracked| tracked.ledger.generation) }
    }

    /// The periods that may not be as they were at the mark.
    pub fn doubtful_since(&self, mark: Mark) -> Intervals {
        match self.tracked(mark.ledger).filter(|_| self.obstacle().is_none()) {
            Some(tracked) => tracked.subject.time.reading.grain.around(&tracked.ledger.doubtful_since(mark.generation)),
            None => Interval::ALL.into(),
        }
    }

    /// Why changes to raw cannot be noticed.
    pub fn obstacle(&self) -> Option<Reason> {
        match &self.family.raw {
            Err(reason) => Some(reason.clone()),
            Ok(raw) if self.policy_on(&raw.table).is_some() => self.policy_on(&raw.table),
            Ok(raw) if !self.grants.parts => {
                let remote = if raw.cluster.is_some() { " and REMOTE ON *.*" } else { "" };
                Some(
                    Code::MissingGrant.because(format!(
                        "Changes cannot be noticed without the grant SELECT ON system.parts{remote}."
                    )),
                )
            }
            Ok(_) if self.mutating => Some(Code::ProofPending.because("A mutation is under way.")),
            Ok(_) => None,
        }
    }

    /// The periods in which some proof has found a rollup to differ from raw.
    pub fn drift(&self, rollup: usize) -> Intervals {
        self.records[rollup].verdicts.drift()
    }

    fn policy_on(&self, table: &TableName) -> Option<Reason> {
        self.filtered.iter().find(|(own, _)| own == table).map(|(_, reason)| reason.clone())
    }
}

impl Evidence for State {
    fn standing(&self, rollup: usize, claim: &Claim) -> Standing {
        let (record, rollup) = (&self.records[rollup], &self.family.rollups[rollup]);
        if let Some(obstacle) = self.policy_on(&rollup.store.table).or_else(|| self.obstacle()) {
            let declared =
                if obstacle.code == Code::RowPolicy { Intervals::default() } else { record.declared.clone() };
            return Standing { declared, obstacle: Some(obstacle), ..Standing::default() };
        }
        let ledgers = [record.raw, record.own].into_iter().filter_map(|id| self.tracked(id));
        let unknown = rollup.grain().around(&ledgers.flat_map(|tracked| tracked.ledger.unknown.iter()).collect());
        let unsettled = self.unsettled.iter().filter(|(_, since)| since.elapsed() < SETTLES_IN);
        Standing {
            proven: record.verdicts.proven(claim).without(&unknown),
            declared: record.declared.clone(),
            refuted: record.verdicts.refuted(claim).without(&unknown),
            unsettled: rollup.grain().around(&unsettled.flat_map(|(periods, _)| periods.iter()).collect()),
            obstacle: record
                .failure
                .as_ref()
                .filter(|(_, until)| *until > Instant::now())
                .map(|(reason, _)| reason.clone()),
        }
    }

    fn density(&self, source: Source) -> Option<&Density> {
        let id = self.ledger_of(source)?;
        self.tracked(id).filter(|_| self.grants.parts).map(|tracked| &tracked.ledger.density)
    }

    fn reads(&self, source: Source, filter: &[Expr]) -> Option<Reads> {
        self.reads.get(&(source, filter.to_vec())).map(|(reads, _)| *reads)
    }
}
