//! The names and types of a query's columns, which Arrow output alone does not tell.

use std::future::ready;
use std::pin::pin;
use std::sync::Arc;

use futures::future::{Either, select};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Deserialize;

use super::table::{projection, read};
use super::text::{self, Template};
use super::{Client, Column, Columns, Statement, Table, is_type_mismatch, rows};
use crate::error::{Error, ErrorKind, Result};

/// QUOTA_EXCEEDED, TOO_MANY_SIMULTANEOUS_QUERIES and MEMORY_LIMIT_EXCEEDED.
const OVERLOAD_CODES: [u32; 3] = [201, 202, 241];
/// A reply that gets this far ahead of its description is dropped, and asked for again.
const MAX_UNDESCRIBED_BYTES: usize = 16 << 20;
const MAX_HEAD_BYTES: usize = 1 << 20;
/// Of all the descriptions that one identity keeps.
const MAX_COLUMNS: u64 = 20_000;

pub(super) struct Memory(Cache<u128, Description, ByColumns>);

#[derive(Clone)]
struct ByColumns;

impl Weighter<u128, Description> for ByColumns {
    fn weight(&self, _: &u128, description: &Description) -> u64 {
        description.columns.iter().map(|column| 1 + (column.name.len() + column.type_name.len()) as u64 / 128).sum()
    }
}

impl Default for Memory {
    fn default() -> Self {
        let options = quick_cache::OptionsBuilder::new()
            .estimated_items_capacity(256)
            .weight_capacity(MAX_COLUMNS)
            .shards(1)
            .build();
        Self(Cache::with_options(
            options.expect("both capacities are set"),
            ByColumns,
            Default::default(),
            Default::default(),
        ))
    }
}

#[derive(Clone)]
struct Description {
    columns: Arc<Columns>,
    schema_version: Option<u64>,
    /// The template's times, if a column's name or type spells one of them and so holds for those alone.
    only_for: Option<Vec<String>>,
}

impl Description {
    fn holds(&self, template: &Template, schema_version: Option<u64>) -> bool {
        schema_version.is_some()
            && self.schema_version == schema_version
            && self.only_for.as_ref().is_none_or(|times| *times == template.times)
    }
}

impl Client {
    /// The columns of `statement`. `schema_version` must change whenever anything that the query reads is redefined:
    /// while it stays the same, a query that differs only in its times is not described again.
    pub async fn describe(&self, statement: &Statement, schema_version: Option<u64>) -> Result<Arc<Columns>> {
        let template = Template::of(&statement.sql);
        match self.session.descriptions.0.get(&template.key) {
            Some(known) if known.holds(&template, schema_version) => Ok(known.columns),
            _ => self.describe_anew(statement, &template, schema_version).await,
        }
    }

    /// Runs `statement`, which is the SQL `original` or a rewrite of it, and gives its result the names and types of
    /// `original`. Describing and running overlap, so the wait is one round trip.
    pub async fn query(
        &self,
        original: &str,
        statement: Statement,
        schema_version: Option<u64>,
        row_limit: usize,
    ) -> Result<Table> {
        let template = Template::of(original);
        let known = self.session.descriptions.0.get(&template.key);
        if let Some(known) = known.as_ref().filter(|known| known.holds(&template, schema_version)) {
            match self.table(statement.clone(), &known.columns, row_limit).await {
                Err(error) if is_type_mismatch(&error) => {}
                other => return other,
            }
        }
        let guess = known.map(|known| known.columns).unwrap_or_default();
        let original = statement.with_sql(original).without_externals();
        let mut description = pin!(self.describe_anew(&original, &template, schema_version));
        let reply = Box::pin(self.open_table(&statement, &guess));
        let (columns, reply) = match select(description.as_mut(), reply).await {
            Either::Left((columns, reply)) => (columns?, Some(Either::Left(reply))),
            Either::Right((Err(error), _)) => (description.await?, Some(Either::Right(ready(Err(error))))),
            // The description may be queued behind this very reply, here or in a proxy, so the reply must not stall.
            Either::Right((Ok(mut reply), _)) => tokio::select! {
                columns = &mut description => (columns?, Some(Either::Right(ready(Ok(reply))))),
                complete = reply.read_ahead(MAX_UNDESCRIBED_BYTES) => {
                    let reply = complete.then(|| Either::Right(ready(Ok(reply))));
                    (description.await?, reply)
                }
            },
        };
        if let Some(reply) = reply.filter(|_| projection(&columns) == projection(&guess)) {
            return read(reply.await?, columns, row_limit).await;
        }
        self.table(statement, &columns, row_limit).await
    }

    async fn describe_anew(
        &self,
        statement: &Statement,
        template: &Template,
        schema_version: Option<u64>,
    ) -> Result<Arc<Columns>> {
        let columns = Arc::new(self.columns_of(statement).await?);
        let spells = |time: &String| columns.iter().any(|c| c.name.contains(time) || c.type_name.contains(time));
        let only_for = template.times.iter().any(spells).then(|| template.times.clone());
        self.session
            .descriptions
            .0
            .insert(template.key, Description { columns: columns.clone(), schema_version, only_for });
        Ok(columns)
    }

    async fn columns_of(&self, statement: &Statement) -> Result<Columns> {
        #[derive(Deserialize)]
        struct Described {
            name: String,
            r#type: String,
            #[serde(default)]
            is_subcolumn: u8,
        }
        let sql = text::bare(&statement.sql);
        let ask = |sql: String| statement.with_sql(sql).purpose("describe");
        if text::is_select(&sql) {
            match self.rows::<Described>(ask(text::nest("DESCRIBE (", &sql, ")"))).await {
                // The statement itself may still run, or else says what is wrong in the terms that the user typed.
                Err(Error { kind: ErrorKind::Server(code), .. }) if !OVERLOAD_CODES.contains(&code) => {}
                rows => {
                    let whole = rows?.into_iter().filter(|row| row.is_subcolumn == 0);
                    return Ok(whole.map(|row| Column::new(row.name, &row.r#type)).collect());
                }
            }
        }
        // SHOW and its like cannot be described, but the head of their own result does as well.
        let mut reply = self.open(&ask(sql), Some(rows::FORMAT)).await?;
        let mut start = Vec::new();
        while start.len() < MAX_HEAD_BYTES
            && let Some(chunk) = reply.chunk().await?
        {
            start.extend_from_slice(&chunk);
        }
        Ok(rows::head(&start)?.into_iter().map(|(name, type_name)| Column::new(name, &type_name)).collect())
    }
}
