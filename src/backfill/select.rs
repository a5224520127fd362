//! A view's own SELECT, made to read some periods of a table instead of an insert.
//!
//! ```sql
//! SELECT toStartOfHour(ts) AS ts, count() AS n FROM raw WHERE ts >= '2026-03-01' GROUP BY ts
//! ```
//! becomes
//! ```sql
//! SELECT ts, n FROM (
//!   SELECT toStartOfHour(ts) AS ts, count() AS n FROM (SELECT ... FROM raw WHERE <periods>) AS raw WHERE 1 GROUP BY ts
//! )
//! ```

use std::collections::HashMap;

use itertools::Itertools;
use serde::Deserialize;

use super::target::Target;
use crate::catalog::{Link, spelled_out};
use crate::error::{Error, Result};
use crate::model::{Axis, Block, Range};
use crate::sql::ddl::Definition;
use crate::sql::print::{Printer, name};
use crate::sql::splice::Splice;
use crate::sql::{self, Expr, TableName};
use crate::time::Intervals;
use crate::verify::{Session, parent};

/// For each rollup that has had its turn, the periods in which it equals raw.
pub(super) type Sound = HashMap<TableName, Intervals>;

#[derive(Deserialize)]
struct Column {
    name: String,
    r#type: String,
    #[serde(default)]
    default_type: String,
}

pub(super) struct Selector<'a> {
    pub(super) session: &'a Session,
    pub(super) target: &'a Target<'a>,
    pub(super) sound: &'a Sound,
}

impl Selector<'_> {
    /// What follows `INSERT INTO table`, for one of the target's views.
    pub(super) async fn insertion(&self, link: &Link, periods: &Intervals) -> Result<String> {
        let (columns, select) = self.output(link, periods).await?;
        let names = columns.iter().map(|column| name(&column.name)).join(", ");
        Ok(format!("({names}) SELECT {names} FROM ({select})"))
    }

    /// The view's SELECT, and those of its target's columns that it fills.
    async fn output(&self, link: &Link, periods: &Intervals) -> Result<(Vec<Column>, String)> {
        let select = self.select(link, periods).await?;
        let given: Vec<Column> = self.session.rows(format!("DESCRIBE ({select})")).await?;
        let mut columns: Vec<Column> = self.session.rows(format!("DESCRIBE {}", link.target.sql())).await?;
        columns.retain(|column| column.default_type != "ALIAS" && given.iter().any(|own| own.name == column.name));
        Ok((columns, select))
    }

    async fn select(&self, link: &Link, periods: &Intervals) -> Result<String> {
        let statement = sql::parse(&link.select).map_err(|error| Error::internal(format!("{}: {error}", link.view)))?;
        let (family, select) = (self.target.family, &statement.selects[0]);
        let (source, mut splice) = (&select.sources[0], Splice::new(&link.select));
        let alias = name(source.alias.as_ref().unwrap_or(&link.source.name));
        let (table, time): (&Definition, _) = match parent(family, link) {
            Some(parent) => (&parent.store.local, &parent.stored_time),
            None => (&family.table, &self.target.whole.rollup.time),
        };
        let rows = self.rows(link, table, time, periods).await?;
        splice.replace(
            &source.span,
            if source.alias.is_some() { format!("({rows})") } else { format!("({rows}) AS {alias}") },
        );

        // A view that starts at some instant was written so that a backfill could do the time before. Of several
        // views, though, each may have its own stretch of time.
        let context = self.session.catalog.context();
        let is_alone = self.session.catalog.schema.feeders(&link.target).count() == 1;
        if let (Some(filter), Ok(block), true) = (&select.filter, Block::read(&statement, 0, table, context), is_alone)
        {
            let is_bound =
                |condition: &Expr| Range::of(&spelled_out(condition, table, context), time, context.zone).is_some();
            let (bounds, rest): (Vec<Expr>, Vec<Expr>) = block.filter.into_iter().partition(is_bound);
            if !bounds.is_empty() {
                let printer = Printer { qualifier: Some(&alias), subquery: None };
                splice.replace(&filter.span, printer.print(&Expr::all(rest).unwrap_or_else(|| Expr::literal(1))));
            }
        }
        Ok(splice.finish())
    }

    /// What the view would have been given. A parent that equals raw is read, and any other is computed from raw.
    async fn rows(&self, link: &Link, table: &Definition, time: &Axis, periods: &Intervals) -> Result<String> {
        let (schema, raw) = (&self.session.catalog.schema, &self.target.family.table.name);
        let is_raw = link.source == *raw || schema.siblings(raw).contains(link);
        if is_raw || self.sound.get(&table.name).is_some_and(|sound| periods.without(sound).is_empty()) {
            let readable = table.columns.iter().filter(|column| column.ordinary || column.default.is_some());
            let within = time.within(periods).unwrap_or_else(|| Expr::literal(1));
            let names = readable.map(|column| name(&column.name)).join(", ");
            return Ok(format!("SELECT {names} FROM {} WHERE {within}", table.name.sql()));
        }
        let mut selects = Vec::new();
        let feeds = |feeder: &&Link| feeder.target == link.source || feeder.view == link.source;
        for feeder in schema.downstream(raw).into_iter().filter(feeds) {
            let (columns, select) = Box::pin(self.output(feeder, periods)).await?;
            let stored = |own: &Column| format!("{} AS {}", Expr::column(&own.name).cast(&own.r#type), name(&own.name));
            selects.push(format!("SELECT {} FROM ({select})", columns.iter().map(stored).join(", ")));
        }
        Ok(selects.join(" UNION ALL "))
    }
}
