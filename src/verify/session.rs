//! A connection for long work on whole tables, within limits.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::catalog::{Catalog, Family, Link, is_denied};
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};
use crate::model::Axis;
use crate::sql::{Expr, TableName, quote};
use crate::time::{Interval, MILLISECOND, Nanos, SECOND};

/// A streaming insert may never end, and passes each of its blocks on long before this.
const INSERT_PATIENCE: Duration = Duration::from_secs(30);
/// The time given to inserts that cannot be seen.
pub const UNSEEN_INSERT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub threads: u32,
    pub memory_bytes: u64,
    /// One step reads about so many of the source's rows, or one bucket.
    pub rows_a_step: u64,
    /// For each statement.
    pub timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { threads: 4, memory_bytes: 4 << 30, rows_a_step: 50_000_000, timeout: Duration::from_secs(6 * 3600) }
    }
}

impl Limits {
    /// For work that somebody in an editor waits for.
    pub fn interactive() -> Self {
        Self { threads: 2, memory_bytes: 1 << 30, timeout: Duration::from_secs(30), ..Self::default() }
    }
}

pub struct Session {
    pub client: Client,
    pub catalog: Catalog,
    /// That of a table which is named without one.
    pub database: String,
    pub limits: Limits,
    purpose: &'static str,
    clock: (Nanos, Instant),
}

#[derive(Deserialize)]
struct Number {
    number: i64,
}

impl Session {
    pub async fn open(client: Client, purpose: &'static str, limits: Limits) -> Result<Self> {
        let server = client.server().await?;
        if server.may_cut_short() {
            return Err(Error::input(format!(
                "The settings of the user {} can end a read early without an error, so nothing read could be trusted.",
                server.user
            )));
        }
        let catalog = Catalog::load(&client, None).await?;
        let now = Statement::new("SELECT toUnixTimestamp64Milli(now64(3)) AS number").purpose(purpose);
        let now = client.rows::<Number>(now).await?.first().map_or(0, |row| row.number) * MILLISECOND;
        Ok(Self { client, catalog, database: server.database.clone(), limits, purpose, clock: (now, Instant::now()) })
    }

    /// The server's clock.
    pub fn now(&self) -> Nanos {
        self.clock.0 + self.clock.1.elapsed().as_nanos() as Nanos
    }

    pub fn statement(&self, sql: impl Into<String>) -> Statement {
        Statement::new(sql)
            .purpose(self.purpose)
            .timeout(self.limits.timeout)
            .setting("max_threads", self.limits.threads)
            .setting("max_memory_usage", self.limits.memory_bytes)
            .setting("max_bytes_before_external_group_by", self.limits.memory_bytes / 3)
            // Scattered periods make a long condition.
            .setting("max_query_size", 16 << 20)
            .setting("max_ast_elements", 1 << 20)
    }

    pub async fn rows<T: DeserializeOwned>(&self, sql: impl Into<String>) -> Result<Vec<T>> {
        self.client.rows(self.statement(sql)).await
    }

    /// The one column of a query, which it names `text`.
    pub async fn texts(&self, sql: impl Into<String>) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Text {
            text: String,
        }
        Ok(self.rows::<Text>(sql).await?.into_iter().map(|row| row.text).collect())
    }

    /// The families that have one of these views, those first whose raw table no view writes to.
    pub async fn families(&self, wanted: impl Fn(&Link) -> bool) -> Result<Vec<Family>> {
        let (schema, mut families) = (&self.catalog.schema, Vec::new());
        let sources: Vec<_> =
            schema.sources().filter(|source| schema.downstream(source).into_iter().any(&wanted)).collect();
        for source in sources {
            families.extend(self.catalog.family(&self.client, source).await?.map(|loaded| loaded.family));
        }
        Ok(families)
    }

    /// From a table's first row to its last, and how many it has. Times that stand for none, such as 0, are left out.
    pub async fn extent(&self, table: &TableName, time: &Axis) -> Result<Option<(Interval, u64)>> {
        #[derive(Deserialize)]
        struct Extent {
            _first: i64,
            _last: i64,
            _rows: u64,
        }
        let (column, table, seconds) = (Expr::column(&time.column), table.sql(), time.seconds());
        let sane = time.within(&Interval::SUPPORTED.into()).expect("it has bounds");
        let select = format!("SELECT min({seconds}) AS _first, max({seconds}) AS _last");
        // Without a condition, the parts' own bounds can answer. They are judged in their own type, since seconds wrap.
        let ends = format!("SELECT [min({column}), max({column})] AS _ends, count() AS _all FROM {table}");
        let quick = format!(
            "{select}, any(_all) AS _rows FROM ({ends}) ARRAY JOIN _ends AS {column} WHERE {sane} HAVING count() = 2"
        );
        let row = match self.rows::<Extent>(quick).await?.pop() {
            None => self.rows(format!("{select}, count() AS _rows FROM {table} WHERE {sane}")).await?.pop(),
            whole => whole,
        };
        let at = |seconds: i64| seconds.saturating_mul(SECOND);
        Ok(row.filter(|row| row._rows > 0).map(|row| (Interval::new(at(row._first), at(row._last + 1)), row._rows)))
    }

    /// Waits for the inserts that are now on their way to a rollup. An insert shows in its table before it shows in
    /// the targets of that table's views.
    pub async fn await_inserts(&self, rollup: &TableName) -> Result<()> {
        let (schema, mut upstream, mut next) = (&self.catalog.schema, vec![rollup], 0);
        while let Some(&table) = upstream.get(next) {
            let fronts = schema.in_front(table).map(|(front, _)| front);
            let further = schema.feeders(table).map(|link| &link.source).chain(fronts);
            let further: Vec<_> = further.filter(|table| !upstream.contains(table)).collect();
            upstream.extend(further);
            next += 1;
        }
        let names: Vec<String> = upstream.iter().map(|table| quote::string(&table.name)).collect();
        let running = format!(
            "SELECT query_id AS text FROM system.processes WHERE query_kind IN ('Insert', 'AsyncInsertFlush') \
             AND arrayExists(name -> position(query, name) > 0, [{}]) AND position(query, '_rollhouse_') = 0",
            names.join(", ")
        );
        let (mut awaited, began) = match self.texts(&running).await {
            Err(error) if is_denied(&error) => {
                tokio::time::sleep(UNSEEN_INSERT).await;
                return Ok(());
            }
            ids => (ids?, Instant::now()),
        };
        while !awaited.is_empty() && began.elapsed() < INSERT_PATIENCE {
            tokio::time::sleep(began.elapsed() / 4).await;
            let still = self.texts(&running).await?;
            awaited.retain(|id| still.contains(id));
        }
        Ok(())
    }
}
