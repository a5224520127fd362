//! The one path that every query takes.

mod check;
mod options;
pub mod prepare;
mod summary;

use std::time::Instant;

pub use check::Check;
pub use options::{Mode, Options};
pub use summary::{ColumnSummary, Period, RefusedColumn, RollupSummary, TableSummary};

use crate::clickhouse::{Client, Origin, Statement, Table};
use crate::error::Result;
use crate::plan::indicator::Indicator;
use crate::query::Acceleration;
use crate::sql::TableName;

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
}

/// Answers the queries of one identity on one data source. Its background work ends when its last clone is dropped.
#[derive(Clone)]
pub struct Engine {
    client: Client,
}

impl Engine {
    pub fn new(client: Client, _options: Options) -> Self {
        Self { client }
    }

    pub fn client(&self) -> &Client {
        &self.client
    }

    pub async fn answer(&self, request: Request) -> Result<Answer> {
        let statement = Statement::new(&request.sql).origin(request.origin);
        let table = self.client.query(&request.sql, statement, None, request.row_limit).await?;
        Ok(Answer { table, executed_sql: request.sql, indicator: Indicator::default() })
    }

    /// The SQL that would run, and why.
    pub async fn explain(&self, sql: &str) -> Result<(String, Indicator)> {
        Ok((sql.to_owned(), Indicator::default()))
    }

    pub async fn check(&self, request: Request) -> Result<Check> {
        let began = Instant::now();
        let ours = self.answer(request.clone()).await?;
        let between = Instant::now();
        let raw = self.answer(Request { acceleration: Acceleration::Off, ..request }).await?;
        Ok(Check::of((&ours.table, between - began), (&raw.table, between.elapsed()), false))
    }

    pub async fn table(&self, database: &str, name: &str) -> Result<TableSummary> {
        let all = Statement::new(format!("SELECT * FROM {}", TableName::new(database, name).sql()));
        let columns = self.client.describe(&all, None).await?;
        let columns = columns.iter().map(|c| ColumnSummary { name: c.name.clone(), r#type: c.type_name.to_string() });
        Ok(TableSummary { engine: String::new(), columns: columns.collect(), rollups: Vec::new() })
    }

    pub async fn rollups(&self) -> Result<Vec<RollupSummary>> {
        Ok(Vec::new())
    }

    /// The grants without which nothing can be accelerated, such as `SELECT ON system.parts`.
    pub async fn missing_grants(&self) -> Vec<String> {
        let probe = self.client.bytes(Statement::new("SELECT 1 FROM system.parts LIMIT 0"), "TSV").await;
        probe.err().map(|_| "SELECT ON system.parts".to_owned()).into_iter().collect()
    }
}
