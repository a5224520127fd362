//! The table in which rows are prepared, and the statements that change the rollup.
//!
//! It is also the lock. A run drops the staging tables of earlier runs, which waits for their statements, and rows
//! reach a rollup from nowhere else. So of two runs, only the later can go on.

use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::target::Target;
use crate::clickhouse::Statement;
use crate::error::{Error, ErrorKind, Result};
use crate::sql::token::tokenize;
use crate::sql::{Expr, TableName, quote};
use crate::time::{Intervals, timestamp};
use crate::verify::{Session, UNSEEN_INSERT};

/// UNKNOWN_TABLE and TABLE_IS_DROPPED.
const GONE: [u32; 2] = [60, 218];

pub(super) struct Staging<'a> {
    session: &'a Session,
    target: &'a Target<'a>,
    name: TableName,
    /// The target's engine, keys and settings, less replication.
    storage: String,
    pub(super) backup: Option<TableName>,
}

impl<'a> Staging<'a> {
    pub(super) async fn create(session: &'a Session, target: &'a Target<'a>) -> Result<Self> {
        let TableName { database, name } = &target.table().name;
        let prefix = format!("_rollhouse_{:016x}_", xxh3_64(name.as_bytes()));
        let own = TableName::new(database, format!("{prefix}{:08x}", rand::random::<u32>()));
        let listed = |column, test| {
            format!(
                "SELECT {column} AS text FROM system.tables WHERE database = {} AND {test}",
                quote::string(database)
            )
        };
        let engine = session.texts(listed("engine_full", format!("name = {}", quote::string(name)))).await?.concat();
        let staging = Self { session, target, name: own, storage: storage(target, &engine)?, backup: None };
        staging.create_like_target(&staging.name).await?;
        let earlier = session.texts(listed("name", format!("startsWith(name, '{prefix}')"))).await?;
        for name in earlier.into_iter().filter(|name| *name != staging.name.name) {
            staging.run(format!("DROP TABLE IF EXISTS {} SYNC", TableName::new(database, name).sql())).await?;
        }
        Ok(staging)
    }

    async fn create_like_target(&self, name: &TableName) -> Result<()> {
        self.run(format!("CREATE TABLE {} AS {} ENGINE = {}", name.sql(), self.rollup(), self.storage)).await
    }

    fn rollup(&self) -> String {
        self.target.table().name.sql()
    }

    fn within(&self, periods: &Intervals) -> Expr {
        self.target.whole.rollup.stored_time.within(periods).unwrap_or_else(|| Expr::literal(1))
    }

    async fn run(&self, sql: String) -> Result<()> {
        self.send(self.session.statement(sql)).await
    }

    async fn send(&self, statement: Statement) -> Result<()> {
        self.session.client.execute(statement).await.map_err(|error| self.explained(error))
    }

    fn explained(&self, error: Error) -> Error {
        match error.kind {
            ErrorKind::Server(code) if GONE.contains(&code) && error.message.contains(&self.name.name) => {
                Error::input(format!("A later backfill of {} has taken over.", self.target.whole.rollup.name))
            }
            _ => error,
        }
    }

    async fn insert(&self, table: &TableName, rows: &str) -> Result<()> {
        let statement = self.session.statement(format!("INSERT INTO {} {rows}", table.sql()));
        // The same rows as before must not be taken for a retry of that insert.
        let statement = statement.require("insert_deduplicate", 0).setting("deduplicate_insert_select", "disable");
        self.send(statement.setting("max_partitions_per_insert_block", 0)).await
    }

    /// Replaces what is staged. Each of `insertions` is what follows `INSERT INTO table`.
    pub(super) async fn stage(&self, insertions: &[String]) -> Result<()> {
        self.run(format!("TRUNCATE TABLE {}", self.name.sql())).await?;
        for rows in insertions {
            self.insert(&self.name, rows).await?;
        }
        Ok(())
    }

    /// Makes the rollup show what running inserts have yet to give it.
    pub(super) async fn await_inserts(&self) -> Result<()> {
        self.session.await_inserts(&self.target.table().name).await?;
        if self.target.table().is_replicated() {
            tokio::time::sleep(UNSEEN_INSERT).await;
            self.run(format!("SYSTEM SYNC REPLICA {} LIGHTWEIGHT", self.rollup())).await?;
        }
        Ok(())
    }

    pub(super) async fn back_up(&mut self, periods: &Intervals) -> Result<()> {
        let backup = match self.backup.clone() {
            Some(backup) => backup,
            None => {
                let TableName { database, name } = &self.target.whole.rollup.name;
                let now = timestamp(self.session.now()).strftime("%Y%m%d_%H%M%S_%3f");
                let backup = TableName::new(database, format!("{name}_backup_{now}"));
                self.create_like_target(&backup).await?;
                self.backup.insert(backup).clone()
            }
        };
        self.insert(&backup, &format!("SELECT * FROM {} WHERE {}", self.rollup(), self.within(periods))).await
    }

    /// Deletes the rollup's rows in `occupied`, and gives it what is staged.
    pub(super) async fn publish(&self, occupied: &Intervals) -> Result<()> {
        let partitions = self
            .session
            .texts(format!("SELECT DISTINCT _partition_id AS text FROM {}", self.name.sql()))
            .await
            .map_err(|error| self.explained(error))?;
        if !occupied.is_empty() {
            let delete = format!("ALTER TABLE {} DELETE WHERE {}", self.rollup(), self.within(occupied));
            self.send(self.session.statement(delete).require("mutations_sync", 1)).await?;
        }
        for partition in partitions {
            let (id, from) = (quote::string(&partition), self.name.sql());
            self.run(format!("ALTER TABLE {} ATTACH PARTITION ID {id} FROM {from}", self.rollup())).await?;
        }
        Ok(())
    }

    pub(super) async fn remove(&self) -> Result<()> {
        self.run(format!("DROP TABLE IF EXISTS {}", self.name.sql())).await
    }
}

/// `engine` is as `system.tables.engine_full` has it, which always ends with settings.
fn storage(target: &Target, engine: &str) -> Result<String> {
    let table = target.table();
    if !table.is_replicated() {
        return Ok(engine.to_owned());
    }
    let tokens = tokenize(engine).map_err(|error| Error::internal(error.to_string()))?;
    let keys = tokens
        .windows(2)
        .find(|pair| pair[1].is("BY") || pair[1].is("KEY"))
        .map_or("", |pair| &engine[pair[0].start..]);
    let summed = table.engine_args.iter().filter(|arg| arg.as_literal().is_none()).join(", ");
    // A replicated table ignores a part that it has attached before. With an id, no two parts are the same.
    Ok(format!("{}({summed}) {keys}, assign_part_uuids = 1", table.merging()))
}
