//! The names and types of a query's columns, which Arrow output alone does not tell.

use std::sync::Arc;

use futures::future::{Either, select};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Deserialize;

use super::table::{projection, read};
use super::text::{self, Template};
use super::{Client, Column, Columns, Statement, Table, is_type_mismatch, rows};
use crate::error::{Error, ErrorKind, Result};

const SYNTAX_ERROR: u32 = 62;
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
        let original = Statement { externals: Vec::new(), parameters: Vec::new(), ..statement.with_sql(original) };
        // The description is polled first, so it is ahead in the queue for a connection that the reply will hold.
        self.server().await?;
        let description = std::pin::pin!(self.describe_anew(&original, &template, schema_version));
        let reply = Box::pin(self.open_table(&statement, &guess));
        let (columns, reply) = match select(description, reply).await {
            Either::Left((columns, reply)) => (columns?, Either::Left(reply)),
            Either::Right((reply, description)) => (description.await?, Either::Right(std::future::ready(reply))),
        };
        if projection(&columns) == projection(&guess) {
            return read(reply.await?, columns, row_limit).await;
        }
        drop(reply);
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
        }
        let sql = text::bare(&statement.sql);
        let ask = |sql: String| statement.with_sql(sql).purpose("describe");
        if text::is_select(&sql) {
            let describe = ask(format!("DESCRIBE (\n{sql}\n)")).setting("describe_include_subcolumns", 0);
            match self.rows::<Described>(describe).await {
                // The statement itself says what is wrong with it at the position where the user typed it.
                Err(Error { kind: ErrorKind::Server(SYNTAX_ERROR), .. }) => {}
                rows => return Ok(rows?.into_iter().map(|row| Column::new(row.name, &row.r#type)).collect()),
            }
        }
        // SHOW and its like cannot be described, but the head of their own result does as well.
        let body = self.bytes(ask(sql), rows::FORMAT).await?;
        Ok(rows::head(&body)?.into_iter().map(|(name, type_name)| Column::new(name, &type_name)).collect())
    }
}
