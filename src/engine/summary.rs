//! Tables and rollups as the editor and the command line show them.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Engine;
use crate::catalog::is_denied;
use crate::clickhouse::Statement;
use crate::coverage::{Claim, Evidence, FRESH_FOR, State, Watch};
use crate::error::{Error, ErrorKind, Result};
use crate::reason::Reason;
use crate::sql::{Expr, TableName};
use crate::time::{Grain, Interval, MILLISECOND, SECOND};

#[derive(Debug, Clone, Serialize)]
pub struct TableSummary {
    pub engine: String,
    pub columns: Vec<ColumnSummary>,
    pub rollups: Vec<RollupSummary>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ColumnSummary {
    pub name: String,
    pub r#type: String,
}

/// Expressions are over the columns of `source`.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollupSummary {
    pub table: String,
    pub source: String,
    pub time_column: Option<String>,
    pub grain: String,
    /// The length of a bucket. Months have none.
    pub grain_seconds: Option<i64>,
    /// The zone by whose clocks buckets start.
    pub time_zone: Option<String>,
    pub dimensions: Vec<String>,
    pub measures: Vec<String>,
    pub filter: Option<String>,
    /// What has been proven so far for some query, or declared.
    pub coverage: Vec<Period>,
    pub refusal: Option<Reason>,
    pub refused_columns: Vec<RefusedColumn>,
}

/// In epoch milliseconds.
#[derive(Debug, Clone, Serialize)]
pub struct Period {
    pub from: i64,
    pub to: i64,
}

#[derive(Debug, Clone, Serialize)]
pub struct RefusedColumn {
    pub column: String,
    pub reason: Reason,
}

/// Families that are read at once when all are listed.
const CONCURRENT_FAMILIES: usize = 4;

impl Engine {
    pub async fn table(&self, database: &str, name: &str) -> Result<TableSummary> {
        #[derive(Deserialize)]
        struct Described {
            name: String,
            r#type: String,
            default_type: String,
        }
        let (table, asked_at) = (TableName::new(database, name), Instant::now());
        let describe = Statement::new(format!("DESCRIBE TABLE {}", table.sql())).purpose("describe");
        let columns = self.client().rows::<Described>(describe.setting("describe_include_subcolumns", 0));
        let (columns, watch) = tokio::join!(columns, self.current(&table, asked_at));
        let readable = columns?.into_iter().filter(|column| column.default_type != "EPHEMERAL");
        let columns = readable.map(|column| ColumnSummary { name: column.name, r#type: column.r#type }).collect();
        // A table can be queried even where its rollups cannot be looked up.
        let watch = watch.ok().flatten();
        let state = watch.as_ref().map(|watch| watch.state());
        let (engine, rollups) =
            state.map(|state| (state.family.table.engine.clone(), summaries(&state))).unwrap_or_default();
        Ok(TableSummary { engine, columns, rollups })
    }

    /// The rollups of one database's tables or of all, each under the raw table that it can stand in for.
    pub async fn rollups(&self, database: Option<&str>) -> Result<Vec<RollupSummary>> {
        let all = self.watch_all(database).await?.into_iter().flat_map(|watch| summaries(&watch.state()));
        let usable_first = all.sorted_by_key(|summary| summary.refusal.is_some());
        Ok(usable_first.unique_by(|summary| summary.table.clone()).sorted_by(|a, b| a.table.cmp(&b.table)).collect())
    }

    /// A watch on each table that a view reads, those first that no view writes to.
    pub async fn watch_all(&self, database: Option<&str>) -> Result<Vec<Arc<Watch>>> {
        let asked_at = Instant::now();
        let schema = self.0.tracker.catalog(Some(asked_at)).await?.schema.clone();
        let tables: Vec<TableName> =
            schema.sources().filter(|table| database.is_none_or(|own| own == table.database)).cloned().collect();
        let watches = stream::iter(tables).map(|table| async move { self.current(&table, asked_at).await });
        let watches: Vec<_> = watches.buffered(CONCURRENT_FAMILIES).try_collect().await?;
        Ok(watches.into_iter().flatten().collect())
    }

    /// A watch whose family is as the views are now.
    async fn current(&self, table: &TableName, asked_at: Instant) -> Result<Option<Arc<Watch>>> {
        let catalog = self.0.tracker.catalog(Some(asked_at - FRESH_FOR)).await?;
        let Some(watch) = self.0.tracker.watch(table, asked_at).await? else { return Ok(None) };
        let polled = watch.state().polled_at.is_some();
        if polled || !watch.follows(&catalog.schema) {
            match watch.sync(asked_at - FRESH_FOR).await {
                Err(Error { kind: ErrorKind::Input, .. }) => return Ok(None),
                synced => synced?,
            }
        }
        Ok(Some(watch))
    }

    /// The grants without which nothing can be accelerated, such as `SELECT ON system.parts`.
    pub async fn missing_grants(&self) -> Vec<String> {
        let mut missing = Vec::new();
        for table in ["system.tables", "system.parts"] {
            let probe = self
                .client()
                .bytes(Statement::new(format!("SELECT name FROM {table} LIMIT 0")).purpose("catalog"), "TSV")
                .await;
            missing.extend(probe.err().filter(is_denied).map(|_| format!("SELECT ON {table}")));
        }
        missing
    }
}

fn summaries(state: &State) -> Vec<RollupSummary> {
    let (family, source) = (&state.family, state.family.table.name.to_string());
    let usable = family.rollups.iter().enumerate().map(|(index, rollup)| {
        let standing = state.standing(index, &Claim::default());
        let coverage = standing.proven.union(&standing.declared).within(Interval::SUPPORTED);
        let period = |period: Interval| Period { from: period.start / MILLISECOND, to: period.end / MILLISECOND };
        let refused =
            |(column, reason): &(String, Reason)| RefusedColumn { column: column.clone(), reason: reason.clone() };
        let grain = rollup.grain();
        RollupSummary {
            table: rollup.name.to_string(),
            source: source.clone(),
            time_column: Some(rollup.time.column.clone()),
            grain: grain.to_string(),
            grain_seconds: matches!(grain, Grain::Periodic { .. }).then(|| grain.length() / SECOND),
            time_zone: Some(grain.zone().name().to_owned()),
            dimensions: rollup.dimensions.iter().map(|dimension| dimension.expr.to_string()).collect(),
            measures: rollup.measures.iter().map(|measure| measure.aggregate.to_string()).unique().collect(),
            filter: Expr::all(rollup.filter.iter().cloned()).map(|filter| filter.to_string()),
            coverage: coverage.iter().map(period).collect(),
            refusal: None,
            refused_columns: rollup.refused_columns.iter().map(refused).collect(),
        }
    });
    let refused = family.refused.iter().map(|refused| RollupSummary {
        table: refused.name.to_string(),
        source: source.clone(),
        refusal: Some(refused.reason.clone()),
        ..RollupSummary::default()
    });
    usable.chain(refused).collect()
}
