//! One identity's view of the server: its catalog, and a watch on each table that it asks about.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Budget, QUERIES_GO_FIRST, State, Watch};
use crate::catalog::Catalog;
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};
use crate::sql::TableName;
use crate::time::Intervals;

const MAX_WATCHES: usize = 512;
const CATALOG_LASTS: Duration = Duration::from_secs(2);
/// Background queries ask for so many threads, and are charged for as many.
const THREADS: u32 = 2;
/// What they are charged for where the user may not limit them.
const THREADS_UNLIMITED: u32 = 8;
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(1800);

/// What an admin has decided about rollups.
pub trait Policy: Send + Sync {
    fn excludes(&self, table: &TableName) -> bool;
    /// The time that the admin vouches for.
    fn declared(&self, table: &TableName) -> Intervals;
}

/// Its background work ends when it is dropped.
pub struct Tracker {
    shared: Arc<Shared>,
    watches: Cache<TableName, Arc<Watch>>,
    _stop: DropGuard,
}

pub(super) struct Shared {
    pub(super) client: Client,
    pub(super) budget: Arc<Budget>,
    policy: Arc<dyn Policy>,
    /// Held for each heavy query, so that they run one at a time.
    pub(super) turn: tokio::sync::Mutex<()>,
    catalog: Mutex<Option<Arc<Catalog>>>,
    loading: tokio::sync::Mutex<()>,
    stopped: CancellationToken,
}

impl Tracker {
    pub fn new(client: Client, budget: Arc<Budget>, policy: Arc<dyn Policy>) -> Self {
        let (stopped, (turn, catalog, loading)) = (CancellationToken::new(), Default::default());
        let shared = Shared { client, budget, policy, turn, catalog, loading, stopped: stopped.clone() };
        Self { shared: Arc::new(shared), watches: Cache::new(MAX_WATCHES), _stop: stopped.drop_guard() }
    }

    /// With `since`, one that was read after that. Otherwise the one at hand, which is renewed in the background.
    pub async fn catalog(&self, since: Option<Instant>) -> Result<Arc<Catalog>> {
        let catalog = self.shared.catalog(since).await?;
        if catalog.read_at.elapsed() > CATALOG_LASTS.max(catalog.took * 100) && self.shared.loading.try_lock().is_ok() {
            let (shared, since) = (self.shared.clone(), catalog.read_at + Duration::from_nanos(1));
            self.shared.spawn(async move {
                tokio::time::sleep(QUERIES_GO_FIRST).await;
                drop(shared.catalog(Some(since)).await);
            });
        }
        Ok(catalog)
    }

    /// `None` if there is no such table. A table that is new to us is looked up in a catalog read after `asked_at`.
    pub async fn watch(&self, table: &TableName, asked_at: Instant) -> Result<Option<Arc<Watch>>> {
        let start = async {
            let catalog = self.shared.catalog(Some(asked_at)).await.map_err(Some)?;
            let state = self.shared.load(&catalog, table).await.map_err(Some)?.ok_or(None)?;
            Ok::<_, Option<Error>>(Arc::new(Watch::new(self.shared.clone(), state)))
        };
        match self.watches.get_or_insert_async(table, start).await {
            Ok(watch) => Ok(Some(watch)),
            Err(error) => error.map_or(Ok(None), Err),
        }
    }

    /// Without asking the server.
    pub fn known_watch(&self, table: &TableName) -> Option<Arc<Watch>> {
        self.watches.get(table)
    }

    pub fn has_catalog(&self) -> bool {
        self.shared.catalog.lock().is_some()
    }

    /// Runs work in the background for as long as this lives.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.shared.spawn(work);
    }
}

impl Shared {
    pub(super) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    pub(super) async fn catalog(&self, since: Option<Instant>) -> Result<Arc<Catalog>> {
        let at_hand = || self.catalog.lock().clone();
        let fresh = || at_hand().filter(|catalog| since.is_none_or(|since| catalog.read_at >= since));
        if let Some(catalog) = fresh() {
            return Ok(catalog);
        }
        let _loading = self.loading.lock().await;
        if let Some(catalog) = fresh() {
            return Ok(catalog);
        }
        let catalog = Arc::new(Catalog::load(&self.client, at_hand().as_deref()).await?);
        *self.catalog.lock() = Some(catalog.clone());
        Ok(catalog)
    }

    pub(super) async fn load(&self, catalog: &Catalog, table: &TableName) -> Result<Option<State>> {
        let loaded = catalog.family(&self.client, table).await?;
        Ok(loaded.map(|loaded| State::new(loaded, catalog.zone.clone(), self.policy.as_ref())))
    }

    /// Runs a query that reads many rows, and charges it to the budget.
    pub(super) async fn charged<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.charged_up_to(Duration::MAX, work).await
    }

    pub(super) async fn charged_up_to<T>(&self, at_most: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        let threads = if self.client.server().await?.may_set("max_threads") { THREADS } else { THREADS_UNLIMITED };
        let began = Instant::now();
        let result = work.await;
        // A short query has one thread's worth of work.
        let (took, alone) = (began.elapsed(), Duration::from_millis(20));
        self.budget.spend(at_most.min(took.min(alone) + took.saturating_sub(alone) * threads));
        result
    }
}

/// A statement that leaves most of the server to people's queries.
pub(super) fn background(sql: String) -> Statement {
    Statement::new(sql).setting("max_threads", THREADS).timeout(BACKGROUND_TIMEOUT)
}
