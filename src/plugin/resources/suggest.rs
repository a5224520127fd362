//! Keys and values to suggest for a filter: from a rollup where one has the key, otherwise from a bounded sample.

use std::time::Duration;

use arrow::array::AsArray;
use futures::future::join_all;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{DefaultOnNull, VecSkipError, serde_as};

use super::run::Range;
use super::schema::{self, Place};
use crate::clickhouse::{Origin, Statement};
use crate::engine::prepare::{self, default_database, look_up, prepare};
use crate::engine::{Engine, Request};
use crate::error::{Error, Result};
use crate::query::schema::{Field, Source, Table, map_key};
use crate::query::{Acceleration, Draft, Filter, Query};
use crate::sql::TableName;

const MAX_VALUES: usize = 1000;
const MAX_MAP_KEYS: usize = 200;
/// The most tables of a database that give keys, and the most maps whose keys are sampled.
const MAX_TABLES: usize = 50;
const MAX_MAPS: usize = 10;
/// A sample is this many matching rows, found among at most `SCANNED_ROWS`.
const SAMPLED_ROWS: u64 = 1_000_000;
const SAMPLED_MAPS: u64 = 50_000;
const SCANNED_ROWS: u64 = 20_000_000;
/// A rollup that has not been proven by then gives way to a sample.
const PATIENCE: Duration = Duration::from_secs(5);
/// In the official plugin's `clickhouse_adhoc_query`, this stands for the key whose values are wanted.
const KEY_MACRO: &str = "$__adhoc_column";

#[serde_as]
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Suggest {
    #[serde(flatten)]
    place: Place,
    /// A database, `database.table` or a SELECT.
    #[serde_as(as = "DefaultOnNull")]
    source: String,
    /// A dashboard's queries, among which may be another data source's.
    #[serde_as(as = "DefaultOnNull<VecSkipError<_>>")]
    queries: Vec<Query>,
    #[serde_as(as = "DefaultOnNull")]
    filters: Vec<Filter>,
    #[serde(flatten)]
    range: Range,
    #[serde_as(as = "DefaultOnNull")]
    key: String,
}

#[derive(Serialize)]
struct Key {
    text: String,
    r#type: String,
    accelerated: bool,
}

#[derive(Serialize)]
struct Values {
    values: Vec<String>,
    table: String,
    accelerated: bool,
    truncated: bool,
}

#[derive(Deserialize)]
struct Sample {
    found: Vec<String>,
    rows: u64,
}

pub(super) async fn keys(engine: &Engine, default_table: Option<&str>, ask: Suggest) -> Result<Value> {
    let candidates = ask.candidates(engine, default_table).await?;
    let mut keys = Vec::new();
    let mut maps = Vec::new();
    for candidate in &candidates {
        let table = &candidate.table;
        for column in table.columns.iter().chain(&table.inner_dimensions()) {
            let (data_type, field) = (column.data_type.base(), table.field(&column.name));
            match data_type.name.as_str() {
                "AggregateFunction" => {}
                "Map" => maps.extend(field.map(|field| (candidate, field))),
                _ => keys.push(Key {
                    text: column.name.clone(),
                    r#type: column.data_type.to_string(),
                    accelerated: field.is_some_and(|field| table.is_dimension(&field)),
                }),
            }
        }
    }
    let in_maps = maps.iter().take(MAX_MAPS).map(|(candidate, map)| candidate.map_keys(engine, &ask, map));
    // A map that cannot be sampled in time costs its own keys, not the others.
    keys.extend(join_all(in_maps).await.into_iter().flatten().flatten());
    keys.sort_by_key(|key| !key.accelerated);
    Ok(json!({ "keys": keys.iter().unique_by(|key| &key.text).collect_vec() }))
}

pub(super) async fn values(engine: &Engine, default_table: Option<&str>, ask: Suggest) -> Result<Value> {
    let candidates = ask.candidates(engine, default_table).await?;
    let having = candidates.iter().filter_map(|candidate| Some((candidate, candidate.table.field(&ask.key)?)));
    let named = |candidate: &Candidate| ask.key.split_once('.').is_some_and(|(table, _)| table == candidate.alias);
    let best = having.min_by_key(|(candidate, field)| (!named(candidate), !candidate.table.is_dimension(field)));
    let (candidate, field) = best.ok_or_else(|| Error::input(format!("No table here has a column {}.", ask.key)))?;

    let mut values = if ask.source.contains(KEY_MACRO) && ask.place.table.is_empty() {
        let own = Candidate::of_select(engine, &ask, &ask.source.replace(KEY_MACRO, &field.sql(None))).await?;
        let first = own.table.columns.first().map_or(field.clone(), |column| column.whole());
        own.sampled_values(engine, &ask, &first).await?
    } else {
        match tokio::time::timeout(PATIENCE, candidate.rolled_up_values(engine, &ask, &field)).await {
            Ok(Ok(Some(values))) => values,
            _ => candidate.sampled_values(engine, &ask, &field).await?,
        }
    };
    let number = |value: &String| value.parse::<f64>().ok().filter(|_| field.data_type.is_number()).unwrap_or_default();
    values.values.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b)));
    values.truncated |= values.values.len() > MAX_VALUES;
    values.values.truncate(MAX_VALUES);
    Ok(json!(values))
}

impl Suggest {
    /// Where keys come from: the first of these that the request or the settings name.
    async fn candidates(&self, engine: &Engine, default_table: Option<&str>) -> Result<Vec<Candidate>> {
        let (mut database, source) = (self.place.database(engine).await?, self.source.trim());
        let mut names = if !self.place.table.is_empty() {
            vec![TableName::new(&database, &self.place.table)]
        } else if source.contains(KEY_MACRO) {
            self.tables_of(engine, &Query::from_sql(source.replace(KEY_MACRO, "*")), &database).await?
        } else if source.contains(char::is_whitespace) {
            return Ok(vec![Candidate::of_select(engine, self, source).await?]);
        } else if source.contains('.') {
            vec![TableName::parse(source, &database)]
        } else if source.is_empty() {
            // A panel that is broken or half written names no table.
            let read = join_all(self.queries.iter().map(|query| self.tables_of(engine, query, &database))).await;
            let read = read.into_iter().flatten().flatten().unique().collect_vec();
            let fallback = default_table.filter(|name| !name.is_empty() && read.is_empty());
            fallback.map_or(read, |name| vec![TableName::parse(name, &database)])
        } else {
            database = source.to_owned();
            Vec::new()
        };
        if names.is_empty() {
            let all = schema::tables(engine, &database).await?.into_iter().filter(|table| !table.rollup);
            names = all.map(|table| TableName::new(&database, table.name)).collect();
        }
        let lookups = names.into_iter().take(MAX_TABLES).map(|name| look_up(engine, vec![Source::Table(name)]));
        let (found, errors): (Vec<_>, Vec<_>) = join_all(lookups).await.into_iter().partition_result();
        if let Some(error) = errors.into_iter().next().filter(|_| found.is_empty()) {
            return Err(error);
        }
        let candidates = found.into_iter().flatten().filter_map(|(source, table)| {
            let name = source.into_table()?;
            Some(Candidate { from: name.sql(), name: name.to_string(), alias: name.name, table })
        });
        Ok(candidates.collect())
    }

    async fn tables_of(&self, engine: &Engine, query: &Query, database: &str) -> Result<Vec<TableName>> {
        let (text, _) = prepare::source_text(engine, query, &default_database(engine).await?).await?;
        let sources = Draft::new(&text, query, self.range.window(), database)?.sources()?;
        Ok(sources.into_iter().filter_map(Source::into_table).collect())
    }

    async fn expand(&self, engine: &Engine, sql: String) -> Result<String> {
        Ok(prepare(engine, &Query::from_sql(sql), self.range.window()).await?.sql)
    }
}

/// A table, or a SELECT, that suggestions are read from.
struct Candidate {
    from: String,
    /// What qualifies its columns.
    alias: String,
    /// For the reply.
    name: String,
    table: Table,
}

impl Candidate {
    async fn of_select(engine: &Engine, ask: &Suggest, select: &str) -> Result<Self> {
        let select = ask.expand(engine, select.trim_end().trim_end_matches(';').to_owned()).await?;
        let from = format!("(\n{select}\n) AS source");
        Ok(Self {
            from,
            alias: "source".to_owned(),
            name: String::new(),
            table: prepare::result_of(engine, select).await?,
        })
    }

    fn column(&self, field: &Field) -> String {
        field.sql(Some(&self.alias))
    }

    /// FROM and WHERE: the range, and those of the other filters that are on a field to `keep`.
    async fn rows(&self, engine: &Engine, ask: &Suggest, keep: impl Fn(&Field) -> bool) -> Result<String> {
        // A SELECT has chosen its own rows.
        let time = self.table.time_column().filter(|_| !self.name.is_empty());
        let range = time.map_or("1".to_owned(), |time| time.whole().in_range(Some(&self.alias)));
        let filters = ask.filters.iter().filter_map(|filter| {
            filter.predicate(&self.table.field(&filter.key).filter(&keep)?, Some(&self.alias)).ok()
        });
        let filters = filters.collect_vec();
        let conditions = [ask.expand(engine, range).await?].into_iter().chain(filters).join(" AND ");
        Ok(format!("FROM {} WHERE {conditions}", self.from))
    }

    async fn rolled_up_values(&self, engine: &Engine, ask: &Suggest, field: &Field) -> Result<Option<Values>> {
        let others = ask.filters.iter().filter_map(|filter| self.table.field(&filter.key)).collect_vec();
        let having = self.table.rollups.iter().filter(|rollup| rollup.filter.is_none() && rollup.groups_by(field));
        let Some(rollup) = having.max_by_key(|rollup| others.iter().filter(|other| rollup.groups_by(other)).count())
        else {
            return Ok(None);
        };
        // A filter that the rollup cannot serve only narrows the list, which is not worth reading raw for.
        let rows = self.rows(engine, ask, |other| other != field && rollup.groups_by(other)).await?;
        let column = self.column(field);
        let sql =
            format!("SELECT toString({column}) {rows} GROUP BY {column} ORDER BY {column} LIMIT {}", MAX_VALUES + 1);
        let (acceleration, origin) = (Acceleration::Always, Origin::default());
        let answer =
            engine.answer(Request { sql, acceleration, cache: true, row_limit: MAX_VALUES + 1, origin }).await?;
        let texts = answer.table.arrays.iter().filter_map(|array| array.as_string_opt::<i32>()).flatten().flatten();
        let mut read = answer.indicator.segments.iter().map(|segment| &segment.table);
        Ok(Some(Values {
            values: texts.map(str::to_owned).collect(),
            table: read.find(|table| **table != self.name).unwrap_or(&self.name).clone(),
            accelerated: answer.indicator.accelerated,
            truncated: false,
        }))
    }

    async fn sampled_values(&self, engine: &Engine, ask: &Suggest, field: &Field) -> Result<Values> {
        let rows = self.rows(engine, ask, |other| other != field).await?;
        let distinct = format!("groupUniqArray({})(toString(sampled))", MAX_VALUES + 1);
        let sample = self.sample(engine, &distinct, field, &rows, SAMPLED_ROWS).await?;
        let truncated = sample.rows >= SAMPLED_ROWS;
        Ok(Values { values: sample.found, table: self.name.clone(), accelerated: false, truncated })
    }

    async fn map_keys(&self, engine: &Engine, ask: &Suggest, map: &Field) -> Result<Vec<Key>> {
        let rows = self.rows(engine, ask, |_| false).await?;
        let distinct = format!("groupUniqArrayArray({MAX_MAP_KEYS})(arrayMap(key -> toString(key), mapKeys(sampled)))");
        let sample = self.sample(engine, &distinct, map, &rows, SAMPLED_MAPS).await?;
        let r#type = map.data_type.base().args.pop().unwrap_or_default();
        let accelerated = self.table.is_dimension(map);
        let key = |name: String| Key { text: map_key(&map.column, &name), r#type: r#type.clone(), accelerated };
        Ok(sample.found.into_iter().sorted().map(key).collect())
    }

    async fn sample(&self, engine: &Engine, distinct: &str, field: &Field, rows: &str, limit: u64) -> Result<Sample> {
        let column = self.column(field);
        let sql = format!(
            "SELECT {distinct} AS found, count() AS rows FROM (SELECT {column} AS sampled {rows} LIMIT {limit})"
        );
        let statement = Statement::new(sql).purpose("suggest").timeout(2 * PATIENCE);
        let statement = statement.setting("max_rows_to_read", SCANNED_ROWS).setting("read_overflow_mode", "break");
        let sample = engine.client().rows(statement).await?.pop();
        Ok(sample.unwrap_or(Sample { found: Vec::new(), rows: limit }))
    }
}
