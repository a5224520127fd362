//! From a saved query to the SQL that the engine answers. Tables are looked up only when the query needs them.

use std::borrow::Cow;

use futures::future::try_join_all;

use super::{Engine, RollupSummary};
use crate::clickhouse::Statement;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::indicator::Note;
use crate::query::schema::{Column, Rollup, Source, Table, Tables};
use crate::query::{Draft, Query, Window};
use crate::sql::types::Type;
use crate::sql::{TableName, parse_expr};

/// UNKNOWN_IDENTIFIER, UNKNOWN_TABLE and UNKNOWN_DATABASE.
const NOT_A_TABLE: [u32; 3] = [47, 60, 81];

#[derive(Debug, Clone)]
pub struct Prepared {
    pub sql: String,
    /// For the answer's indicator.
    pub notes: Vec<Note>,
}

pub async fn prepare(engine: &Engine, query: &Query, window: Window) -> Result<Prepared> {
    let database = default_database(engine).await?;
    let (text, mut tables) = source_text(engine, query, &database).await?;
    let draft = Draft::new(&text, query, window, &database)?;
    let mut missing = draft.needs()?;
    missing.retain(|source| !tables.contains_key(source));
    tables.extend(look_up(engine, missing).await?);
    let finished = draft.finish(&tables)?;
    let note = |key| Note {
        code: "filter_not_applied",
        warning: true,
        message: format!("The ad hoc filter on {key} was not applied: no table of this query has that column."),
    };
    Ok(Prepared { sql: finished.sql, notes: finished.unmatched_keys.into_iter().map(note).collect() })
}

/// The query as SQL with macros, and the table that was looked up to write it.
pub async fn source_text<'a>(engine: &Engine, query: &'a Query, database: &str) -> Result<(Cow<'a, str>, Tables)> {
    let Some(builder) = query.active_builder()? else { return Ok((Cow::from(&query.raw_sql), Tables::new())) };
    let name = builder.table_name(&query.variables, database)?;
    if name.name.is_empty() {
        return Err(Error::input("Choose a table."));
    }
    let table = table(engine, &name).await?;
    Ok((builder.to_sql(&name, &table, &query.variables)?.into(), Tables::from([(Source::Table(name), table)])))
}

/// The database of a table that is named without one.
pub async fn default_database(engine: &Engine) -> Result<String> {
    Ok(match engine.client().database() {
        "" => engine.client().server().await?.database.clone(),
        name => name.to_owned(),
    })
}

/// The sources that exist. If one that does not is really read, the query itself will say so.
pub async fn look_up(engine: &Engine, sources: Vec<Source>) -> Result<Vec<(Source, Table)>> {
    let lookups = sources.into_iter().map(|source| async move {
        let found = match &source {
            Source::Table(name) => table(engine, name).await,
            Source::Function(call) => result_of(engine, format!("SELECT * FROM {call}")).await,
        };
        match found {
            Err(Error { kind: ErrorKind::Server(code), .. }) if NOT_A_TABLE.contains(&code) => Ok(None),
            found => Ok(Some((source, found?))),
        }
    });
    Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
}

pub async fn table(engine: &Engine, name: &TableName) -> Result<Table> {
    let summary = engine.table(&name.database, &name.name).await?;
    Ok(Table {
        columns: summary.columns.iter().map(|known| column(&known.name, &known.r#type)).collect(),
        rollups: summary.rollups.iter().filter(|rollup| rollup.refusal.is_none()).filter_map(rollup).collect(),
        distributed: summary.engine == "Distributed",
    })
}

/// The columns of a SELECT.
pub async fn result_of(engine: &Engine, select: String) -> Result<Table> {
    let columns = engine.client().describe(&Statement::new(select), None).await?;
    let columns = columns.iter().map(|described| column(&described.name, &described.type_name));
    Ok(Table { columns: columns.collect(), ..Table::default() })
}

fn column(name: &str, data_type: &str) -> Column {
    Column { name: name.to_owned(), data_type: Type::parse(data_type) }
}

fn rollup(summary: &RollupSummary) -> Option<Rollup> {
    let parsed = |texts: &[String]| texts.iter().filter_map(|text| parse_expr(text).ok()).collect();
    Some(Rollup {
        time_column: summary.time_column.clone(),
        grain_seconds: summary.grain_seconds,
        dimensions: parsed(&summary.dimensions),
        measures: parsed(&summary.measures),
        filter: summary.filter.as_deref().map(parse_expr).transpose().ok()?,
    })
}
