//! What a table's index leaves to be read.

use serde::Deserialize;

use crate::clickhouse::{Client, Statement};
use crate::error::Result;
use crate::model::Axis;
use crate::sql::{Expr, TableName};
use crate::time::{Grain, Nanos, SECOND};

/// How many rows a filter makes the server read: `share` of those in the range, and `floor` more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reads {
    pub share: f64,
    pub floor: f64,
}

impl Reads {
    pub const ALL: Self = Self { share: 1.0, floor: 0.0 };

    /// Asks the index of a table of `all` rows how many of them `filter` reads, and how many for the one instant `at`.
    pub async fn estimate(
        client: &Client,
        (table, time, all): (&TableName, &Axis, f64),
        filter: &[Expr],
        at: Nanos,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        struct Estimate {
            rows: f64,
        }
        let instant = Grain::fixed(SECOND).around(&time.reading.grain.bucket(at).into());
        let mut rows = [0.0; 2];
        for (rows, within) in rows.iter_mut().zip([None, time.within(&instant)]) {
            let condition = Expr::all(filter.iter().cloned().chain(within)).unwrap_or_else(|| Expr::literal(1));
            let column = Expr::column(&time.column);
            let sql = format!("EXPLAIN ESTIMATE SELECT {column} FROM {} WHERE {condition}", table.sql());
            let estimates = client.rows::<Estimate>(Statement::new(sql).purpose("estimate")).await?;
            *rows = estimates.iter().map(|estimate| estimate.rows).sum();
        }
        Ok(Self { share: ((rows[0] - rows[1]) / all.max(1.0)).clamp(0.0, 1.0), floor: rows[1] })
    }
}
