//! The one path that every query takes.

mod ahead;
mod check;
mod options;
mod planning;
pub mod prepare;
mod running;
mod sharing;
mod summary;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ahead::Rhythms;
pub use check::Check;
pub use options::{Mode, Options};
use planning::{Planned, Wishes};
use quick_cache::sync::Cache;
use running::timed;
use sharing::Siblings;
pub use summary::{ColumnSummary, Period, RefusedColumn, RollupSummary, TableSummary};

use crate::cache::{Flights, OwnShelf, Recent, Shelves};
use crate::clickhouse::{Client, Origin, Table};
use crate::coverage::{Budget, Tracker};
use crate::error::{Error, Result};
use crate::plan::indicator::Indicator;
use crate::query::Acceleration;
use crate::reason::Code;

/// How long `acceleration: "always"` waits for a proof.
const ALWAYS_PATIENCE: Duration = Duration::from_secs(20);
const REMEMBERED_FAILURES: usize = 256;

#[derive(Debug, Clone)]
pub struct Request {
    pub sql: String,
    pub acceleration: Acceleration,
    pub cache: bool,
    pub row_limit: usize,
    pub origin: Origin,
}

#[derive(Debug, Clone)]
pub struct Answer {
    pub table: Table,
    pub executed_sql: String,
    pub indicator: Indicator,
    /// The result of a rewrite may serve identical requests, and shows every change that the server showed then.
    pub reusable_as_of: Option<Instant>,
}

/// What the identities of one data source share: limits, and nothing that any of them has read.
#[derive(Clone)]
pub struct Allowance {
    options: Arc<Options>,
    budget: Arc<Budget>,
    shelves: Arc<Shelves>,
}

impl From<Options> for Allowance {
    fn from(options: Options) -> Self {
        let (budget, shelves) = (Arc::new(Budget::new(options.proof_budget)), Shelves::new(options.cache_bytes));
        Self { options: Arc::new(options), budget, shelves }
    }
}

/// Answers the queries of one identity on one data source. Its background work ends when its last clone is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Inner>);

struct Inner {
    client: Client,
    options: Arc<Options>,
    tracker: Tracker,
    shelf: OwnShelf,
    flights: Flights,
    recent: Recent<Answer>,
    rhythms: Rhythms,
    siblings: Siblings,
    /// Rewrites that failed, by the shape of their query.
    failures: Cache<u64, (Error, Instant)>,
}

impl Engine {
    pub fn new(client: Client, allowance: impl Into<Allowance>) -> Self {
        let Allowance { options, budget, shelves } = allowance.into();
        let tracker = Tracker::new(client.clone(), budget, options.clone());
        let failures = Cache::new(REMEMBERED_FAILURES);
        Self(Arc::new(Inner {
            client,
            options,
            tracker,
            shelf: shelves.shelf(),
            flights: Flights::default(),
            recent: Recent::default(),
            rhythms: Rhythms::default(),
            siblings: Siblings::default(),
            failures,
        }))
    }

    pub fn client(&self) -> &Client {
        &self.0.client
    }

    /// The catalog, and what is known of each table's data.
    pub fn tracker(&self) -> &Tracker {
        &self.0.tracker
    }

    fn wishes(&self, request: &Request) -> Wishes {
        let always = request.acceleration == Acceleration::Always;
        Wishes {
            asked_at: Instant::now(),
            always,
            cache: request.cache && self.0.options.cache_bytes > 0 && self.0.options.mode == Mode::On,
            fresh: false,
            joined: false,
            patience: if always { ALWAYS_PATIENCE } else { Duration::ZERO },
        }
    }

    pub async fn answer(&self, request: Request) -> Result<Answer> {
        self.answer_as(self.wishes(&request), request).await
    }

    /// An answer that shows every change made before the request, not only those two seconds old.
    pub async fn answer_alert(&self, request: Request) -> Result<Answer> {
        self.answer_as(Wishes { fresh: true, cache: false, ..self.wishes(&request) }, request).await
    }

    async fn answer_as(&self, wishes: Wishes, request: Request) -> Result<Answer> {
        let disabled = match (request.acceleration, self.0.options.mode) {
            (Acceleration::Off, _) => "Acceleration is off for this query.",
            (_, Mode::Off) => "Acceleration is off for this data source.",
            (_, Mode::On) => return self.reuse_or_run(&request, wishes).await,
            (_, Mode::Shadow) => {
                return self.run_in_shadow(&request, self.plan(&request.sql, wishes).await, wishes).await;
            }
        };
        let unchanged = Planned::raw(&request.sql, Code::Disabled.because(disabled));
        self.run(&request, unchanged, Wishes { cache: false, ..wishes }).await
    }

    /// The SQL that would run without the cache, and why.
    pub async fn explain(&self, sql: &str) -> Result<(String, Indicator)> {
        Ok(self.explain_within(sql, Acceleration::Auto, Duration::from_secs(2)).await)
    }

    /// The same, after waiting up to `patience` for proofs.
    pub async fn explain_within(
        &self,
        sql: &str,
        acceleration: Acceleration,
        patience: Duration,
    ) -> (String, Indicator) {
        let always = acceleration == Acceleration::Always;
        let plan = self
            .plan(sql, Wishes { asked_at: Instant::now(), always, cache: false, fresh: false, joined: false, patience })
            .await
            .plan;
        (plan.sql, plan.indicator)
    }

    /// Runs a query as it would be accelerated, whatever the data source's mode, and then on raw.
    pub async fn check(&self, request: Request) -> Result<Check> {
        let wishes = Wishes { fresh: true, ..self.wishes(&request) };
        let planned = self.plan(&request.sql, wishes).await;
        let (ours, ours_took) = timed(self.run(&request, planned, wishes)).await?;
        let (raw, raw_took) =
            timed(self.answer(Request { acceleration: Acceleration::Off, ..request.clone() })).await?;
        Ok(Check::of((&ours.table, ours_took), (&raw.table, raw_took), &request.sql))
    }
}
