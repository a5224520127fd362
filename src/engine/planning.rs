//! Gathering what the planner needs, fresh, and passing on what it asks for.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use itertools::Itertools;
use tokio::time::timeout;

use super::Engine;
use crate::catalog::{Catalog, Family, is_denied};
use crate::coverage::{FRESH_FOR, Footing, State, Watch};
use crate::error::{Error, Result};
use crate::model::Context;
use crate::plan::indicator::Note;
use crate::plan::{self, Plan, Setting, Shelf, Subject};
use crate::reason::{Code, Reason};
use crate::sql::select::{SourceKind, Statement};
use crate::sql::{self, TableName};

/// A query waits no longer than this for the catalog or a poll. They go on without it.
const PROBE_PATIENCE: Duration = Duration::from_secs(3);
/// Where raw has expired, an answer without the proof would lack rows, so it is worth this wait.
const HISTORY_PATIENCE: Duration = Duration::from_secs(10);
/// A table whose rows are never cached or rewritten is looked at again this often.
const IDLE_POLL: Duration = Duration::from_secs(30);
const MAX_ROUNDS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub(super) struct Wishes {
    pub(super) asked_at: Instant,
    pub(super) always: bool,
    pub(super) cache: bool,
    /// Rest on nothing from before the request.
    pub(super) fresh: bool,
    /// It is for several queries, so that those in flight share it even without the cache.
    pub(super) joined: bool,
    /// How long to wait for proofs.
    pub(super) patience: Duration,
}

impl Wishes {
    /// The oldest poll that the answer may rest on.
    fn not_before(&self) -> Instant {
        self.asked_at.checked_sub(FRESH_FOR).filter(|_| !self.fresh).unwrap_or(self.asked_at)
    }
}

pub(super) struct Planned {
    pub(super) plan: Plan,
    /// The plan rests on nothing older.
    pub(super) as_of: Instant,
    /// Changes whenever a table that the query reads is redefined, if all of them are watched.
    pub(super) schema_version: Option<u64>,
    /// Each with the family that was planned for.
    pub(super) watches: Vec<(Arc<Watch>, Arc<Family>)>,
    pub(super) footings: Vec<(Arc<Watch>, Vec<Footing>)>,
}

impl Planned {
    pub(super) fn unchanged(plan: Plan) -> Self {
        Self { plan, as_of: Instant::now(), schema_version: None, watches: Vec::new(), footings: Vec::new() }
    }

    pub(super) fn raw(sql: &str, reason: Reason) -> Self {
        Self::unchanged(Plan::raw(sql, reason))
    }

    pub(super) fn watch(&self, table: &TableName) -> Option<&(Arc<Watch>, Arc<Family>)> {
        self.watches.iter().find(|(_, family)| family.table.name == *table)
    }

    /// Gives the watches whose work may change the plan.
    fn pass_on_demands(&mut self, awaited: bool) -> Vec<Arc<Watch>> {
        let mut busy = Vec::new();
        for (table, demand) in std::mem::take(&mut self.plan.demands) {
            let Some((watch, family)) = self.watch(&table) else { continue };
            busy.extend((demand.pending || !demand.estimates.is_empty()).then(|| watch.clone()));
            watch.request(family, demand, awaited);
        }
        busy
    }
}

pub(super) fn parse(sql: &str) -> Result<Statement<'_>, Reason> {
    sql::parse(sql)
        .map_err(|error| Code::UnsupportedSql.because(format!("It is not a SELECT that Rollhouse can read. {error}.")))
}

impl Engine {
    /// Whatever goes wrong, there is a plan: the query as it was written.
    pub(super) async fn plan(&self, sql: &str, wishes: Wishes) -> Planned {
        match parse(sql) {
            Ok(statement) => self.plan_parsed(&statement, wishes).await,
            Err(reason) => Planned::raw(sql, reason),
        }
    }

    pub(super) async fn plan_parsed(&self, statement: &Statement<'_>, wishes: Wishes) -> Planned {
        let raw = |reason| Planned::raw(statement.text, reason);
        match self.plan_patiently(statement, wishes).await {
            Ok(planned) => planned,
            Err(error) if is_denied(&error) => raw(Code::MissingGrant.because(error.message)),
            Err(error) => raw(Code::ProofPending.because(format!("The rollups could not be looked up. {error}"))),
        }
    }

    async fn plan_patiently(&self, statement: &Statement<'_>, wishes: Wishes) -> Result<Planned> {
        let server = self.client().server().await?;
        if let Err(reason) = plan::check_profile(server.settings.as_ref(), &server.timezone) {
            return Ok(Planned::raw(statement.text, reason));
        }
        let since = (!wishes.patience.is_zero()).then(|| wishes.asked_at - FRESH_FOR);
        let catalog = self.probe(wishes, move |engine| async move { engine.0.tracker.catalog(since).await }).await?;
        let blocks = plan::aggregated_tables(statement, &catalog.functions, &server.database);
        let tables: Vec<TableName> =
            blocks.into_iter().map(|(_, table)| table).sorted().dedup().take(plan::MAX_SELECTS).collect();
        if let Some(planned) = self.plan_without_poll(statement, &catalog, &server.database, &tables, wishes) {
            return Ok(planned);
        }
        let mut round = 0;
        loop {
            let tables = tables.clone();
            let watches =
                self.probe(wishes, move |engine| async move { engine.fresh_watches(&tables, wishes).await }).await?;
            let mut planned = self.plan_now(statement, &catalog, &server.database, watches, wishes);
            let patience =
                if planned.plan.awaits_history { wishes.patience.max(HISTORY_PATIENCE) } else { wishes.patience };
            let patience = patience.saturating_sub(wishes.asked_at.elapsed());
            let awaited = planned.pass_on_demands(!patience.is_zero());
            round += 1;
            if awaited.is_empty() || patience.is_zero() || round == MAX_ROUNDS {
                return Ok(planned);
            }
            let caught_up = futures::future::join_all(awaited.iter().map(|watch| watch.caught_up()));
            if timeout(patience, caught_up).await.is_ok_and(|funded| funded.contains(&false)) {
                round = MAX_ROUNDS - 1;
            }
        }
    }

    /// Raw needs no poll. So where one is due, and would take longer than rollups seem to save, raw answers at once.
    fn plan_without_poll(
        &self,
        statement: &Statement,
        catalog: &Catalog,
        database: &str,
        tables: &[TableName],
        wishes: Wishes,
    ) -> Option<Planned> {
        let watches: Vec<_> = tables.iter().map(|table| self.0.tracker.known_watch(table)).collect::<Option<_>>()?;
        let polls: Vec<_> =
            watches.iter().map(|watch| watch.overdue_poll(wishes.not_before())).collect::<Option<_>>()?;
        let poll = polls.into_iter().max().filter(|_| wishes.patience.is_zero())?;
        let mut planned = self.plan_now(statement, catalog, database, watches, wishes);
        let plan = &planned.plan;
        let is_cheap = plan.raw_price > 0.0 && plan.raw_price - plan.price < poll.as_nanos() as f64;
        if !is_cheap || plan.awaits_history || !plan.lost_without_rollups.is_empty() {
            return None;
        }
        planned.pass_on_demands(false);
        planned.watches.iter().for_each(|(watch, _)| watch.keep_fresh());
        let reason = Code::Costlier.because("Raw answers sooner than changes to the rollups could be looked for.");
        let plan = if planned.plan.rewritten { planned.plan.abandoned(statement.text, reason) } else { planned.plan };
        Some(Planned { watches: planned.watches, ..Planned::unchanged(plan) })
    }

    /// Runs a look-up to its end, even if the request stops waiting for it.
    async fn probe<T, F>(&self, wishes: Wishes, look_up: impl FnOnce(Self) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
        T: Send + 'static,
    {
        let mut look_up = Box::pin(look_up(self.clone()));
        if let std::task::Poll::Ready(at_hand) = futures::poll!(&mut look_up) {
            return at_hand;
        }
        match timeout(PROBE_PATIENCE.max(wishes.patience), tokio::spawn(look_up)).await {
            Ok(joined) => joined.map_err(|error| Error::internal(error.to_string()))?,
            Err(_) => Err(Error::internal("The server is slow to list its tables.")),
        }
    }

    async fn fresh_watches(&self, tables: &[TableName], wishes: Wishes) -> Result<Vec<Arc<Watch>>> {
        let fresh = async |table: &TableName| {
            let Some(watch) = self.0.tracker.watch(table, wishes.asked_at).await? else { return Ok(None) };
            let usable = watch.state().family.raw.is_ok();
            let idle = wishes.asked_at.checked_sub(IDLE_POLL).filter(|_| !usable);
            watch.sync(idle.unwrap_or(wishes.not_before())).await?;
            if usable {
                watch.keep_fresh();
            }
            Ok::<_, Error>(Some(watch))
        };
        Ok(try_join_all(tables.iter().map(fresh)).await?.into_iter().flatten().collect())
    }

    fn plan_now(
        &self,
        statement: &Statement,
        catalog: &Catalog,
        database: &str,
        watches: Vec<Arc<Watch>>,
        wishes: Wishes,
    ) -> Planned {
        // They come in the order of their names, so two queries cannot wait for each other.
        let guards: Vec<_> = watches.iter().map(|watch| watch.state()).collect();
        let states: Vec<&State> = guards.iter().map(|guard| &**guard).collect();
        let subjects: Vec<Subject> =
            states.iter().map(|&state| Subject { family: &state.family, evidence: state }).collect();
        let shelf = self.0.shelf.checked_by(&states);
        let setting = Setting {
            context: Context { now: states.first().map(|state| state.now()), ..catalog.context() },
            default_database: database,
            always: wishes.always,
            shelf: wishes.cache.then_some(&shelf as &dyn Shelf),
        };
        let mut plan = plan::plan(statement, &subjects, &setting);
        let unseen =
            states.iter().filter_map(|state| state.obstacle()).find(|reason| reason.code == Code::MissingGrant);
        plan.indicator.notes.extend(unseen.filter(|_| wishes.cache).map(|reason| Note {
            code: "not_cached",
            warning: false,
            message: format!("Nothing is cached. {}", reason.message),
        }));

        let watched = |table: &TableName| {
            states.iter().any(|state| state.family.table.name == *table && state.family.raw.is_ok())
        };
        let mut sources = statement.selects.iter().flat_map(|select| &select.sources);
        let all_watched =
            statement.tables(database).iter().all(watched) && sources.all(|source| source.kind != SourceKind::Function);
        let mut version = xxhash_rust::xxh3::Xxh3::new();
        states.iter().for_each(|state| state.digest.hash(&mut version));
        let polls = states.iter().filter_map(|state| state.polled_at).filter(|_| plan.rewritten);
        let footings = |state: &&State| {
            let own = plan.rests_on.iter().filter(|(table, _)| *table == state.family.table.name);
            own.map(|(_, want)| Footing::of(state, want)).collect_vec()
        };
        Planned {
            footings: watches
                .iter()
                .cloned()
                .zip(states.iter().map(footings))
                .filter(|(_, own)| !own.is_empty())
                .collect(),
            as_of: polls.min().unwrap_or_else(Instant::now),
            schema_version: (all_watched && !states.is_empty()).then(|| version.finish()),
            watches: watches.iter().cloned().zip(states.iter().map(|state| state.family.clone())).collect(),
            plan,
        }
    }
}
