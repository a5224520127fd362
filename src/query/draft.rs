//! From SQL with variables and macros to the SQL that is planned.

use super::adhoc::{self, Filtering};
use super::builder_sql::MAX_PARTS;
use super::macros::{self, Expanded};
use super::saved::{Filter, Query};
use super::schema::{Source, Tables, names_in};
use super::template::Template;
use super::window::Window;
use super::{statement, step, variables};
use crate::error::{Error, Result};

/// The most tables whose columns are looked up for one query.
const MAX_SOURCES: usize = 100;

/// A query that is expanded as far as it can be without knowing its tables.
pub struct Draft<'a> {
    text: &'a str,
    query: &'a Query,
    window: Window,
    database: &'a str,
    expanded: Expanded,
}

#[derive(Debug, PartialEq)]
pub struct Finished {
    pub sql: String,
    /// The ad hoc filters' keys that none of the query's tables has.
    pub unmatched_keys: Vec<String>,
}

impl<'a> Draft<'a> {
    /// `text` is the query's `rawSql`, or its builder's SQL. `database` is the default one.
    pub fn new(text: &'a str, query: &'a Query, window: Window, database: &'a str) -> Result<Self> {
        if query.adhoc_filters.len() > MAX_PARTS {
            return Err(Error::limit(format!("A query takes at most {MAX_PARTS} ad hoc filters.")));
        }
        let expanded = expand(text, query, window, step::unsnapped_ms(window))?;
        Ok(Self { text, query, window, database, expanded })
    }

    /// Everything that the query reads.
    pub fn sources(&self) -> Result<Vec<Source>> {
        let sources = adhoc::sources(&self.expanded.sql, self.database)?;
        if sources.len() > MAX_SOURCES {
            return Err(Error::limit(format!("Filters and steps work on queries of at most {MAX_SOURCES} tables.")));
        }
        Ok(sources)
    }

    /// The sources that `finish` must know. Most queries need none.
    pub fn needs(&self) -> Result<Vec<Source>> {
        if self.snaps() || !self.filters().is_empty() { self.sources() } else { Ok(Vec::new()) }
    }

    pub fn finish(mut self, tables: &Tables) -> Result<Finished> {
        let filters = self.filters();
        if self.snaps() {
            self.snap(tables, &filters)?;
        }
        if filters.is_empty() || tables.is_empty() {
            return Ok(Finished { sql: self.expanded.sql, unmatched_keys: Vec::new() });
        }
        let filtering = Filtering::new(filters, tables, &self.expanded.filtered_tables, self.database);
        Ok(Finished { sql: filtering.apply(&self.expanded.sql)?, unmatched_keys: filtering.unmatched() })
    }

    fn filters(&self) -> Vec<&'a Filter> {
        self.query.adhoc_filters.iter().filter(|filter| !filter.key.trim().is_empty()).collect()
    }

    fn snaps(&self) -> bool {
        self.query.snap_interval || self.expanded.automatic_step
    }

    fn snap(&mut self, tables: &Tables, filters: &[&Filter]) -> Result<()> {
        let mut names = names_in(&Template::new(&self.expanded.sql)?);
        let fields = tables.values().flat_map(|table| filters.iter().filter_map(|filter| table.field(&filter.key)));
        names.extend(fields.map(|field| field.column));
        let grains: Vec<_> = tables.values().flat_map(|table| table.grains(&names)).collect();
        let mut window = self.window;
        if self.query.snap_interval {
            window.interval_ms = step::snap(window.interval_ms, window, &grains);
        }
        let step_ms = step::snap(step::unsnapped_ms(self.window), self.window, &grains);
        self.expanded = expand(self.text, self.query, window, step_ms)?;
        Ok(())
    }
}

/// In the official plugin's order: a variable's value may hold macros, and a statement macro writes some.
fn expand(text: &str, query: &Query, window: Window, step_ms: i64) -> Result<Expanded> {
    let sql = statement::expand(variables::interpolate(text, query, window)?, window)?;
    if sql.contains("$__") {
        macros::expand(&sql, query, window, step_ms)
    } else {
        Ok(Expanded { sql, ..Expanded::default() })
    }
}
