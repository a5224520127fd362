//! `rollhouse explain`.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use indicatif::HumanCount;
use itertools::Itertools;
use serde::Serialize;

use super::input::{self, Viewing};
use super::{Options, exit_code};
use crate::dashboard::PanelQuery;
use crate::engine::Engine;
use crate::engine::prepare::prepare;
use crate::error::Result;
use crate::plan::indicator::{Indicator, Status};
use crate::query::Acceleration;
use crate::reason::Code;

const EXAMPLES: &str = "Examples:
  rollhouse explain dashboard.json --from now-30d
  rollhouse explain 'SELECT count() FROM events WHERE $__timeFilter(ts)' --show-sql

Exits with 3 if a query has an error.";

/// Show how each query would be answered, or why it stays on raw
///
/// The queries are not run. Rollups are compared with raw for the range, as the plugin would do in the background.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Command {
    /// An exported dashboard, a file with one query, - for standard input, or the SQL itself
    #[arg(required = true, value_name = "FILE|SQL")]
    inputs: Vec<String>,
    #[command(flatten)]
    viewing: Viewing,
    /// Take a rollup that fits even where raw is cheaper
    #[arg(long)]
    always: bool,
    /// Also print the SQL that would run
    #[arg(long)]
    show_sql: bool,
    /// How long each query waits for its rollups to be compared with raw
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    patience: u32,
}

#[serde_with::skip_serializing_none]
#[derive(Serialize)]
struct Explained {
    query: String,
    sql: Option<String>,
    indicator: Option<Indicator>,
    error: Option<String>,
}

pub(super) async fn run(command: Command, options: &Options) -> Result<ExitCode> {
    let (view, mut queries) = (command.viewing.view(), Vec::new());
    for argument in &command.inputs {
        queries.extend(input::load(argument)?.queries(&view)?);
    }
    let engine = input::engine(options)?;
    engine.client().server().await?;
    let mut explained = Vec::new();
    for query in queries {
        let label = query.label.clone();
        let planned = plan(&engine, query, command.always, Duration::from_secs(command.patience.into())).await;
        let error = planned.as_ref().err().map(ToString::to_string);
        let (sql, indicator) = planned.ok().unzip();
        explained.push(Explained { query: label, sql, indicator, error });
    }
    let accelerated = explained.iter().flat_map(|own| &own.indicator).filter(|own| own.accelerated).count();
    let text = explained.iter().map(|own| own.text(command.show_sql)).join("\n");
    options.print(&explained, &format!("{text}\nAccelerated: {accelerated} of {}.", explained.len()))?;
    Ok(exit_code(explained.iter().all(|own| own.error.is_none())))
}

async fn plan(engine: &Engine, asked: PanelQuery, always: bool, patience: Duration) -> Result<(String, Indicator)> {
    let query = asked.query?;
    let prepared = prepare(engine, &query, asked.window).await?;
    let (sql, mut indicator) = match if always { Acceleration::Always } else { query.acceleration } {
        Acceleration::Off => {
            let reason = Some(Code::Disabled.because("Acceleration is off for this query."));
            (prepared.sql, Indicator { reason, ..Indicator::default() })
        }
        acceleration => engine.explain_within(&prepared.sql, acceleration, patience).await,
    };
    if !indicator.accelerated {
        // A misspelt table has no rollups either, but that is not what its author needs to hear.
        engine.client().describe(&crate::clickhouse::Statement::new(&sql), None).await?;
    }
    indicator.notes.extend(prepared.notes);
    Ok((sql, indicator))
}

impl Explained {
    fn text(&self, show_sql: bool) -> String {
        let Some(indicator) = &self.indicator else {
            return format!("{}: error\n  {}\n", self.query, self.error.as_deref().unwrap_or_default());
        };
        let mut text = match &indicator.reason {
            Some(reason) if !indicator.accelerated => {
                format!("{}: raw ({})\n  {}\n", self.query, reason.code.as_str(), reason.message)
            }
            _ => format!("{}: accelerated\n", self.query),
        };
        let time = |ms: Option<i64>, open: &str| {
            let at = ms.and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
            at.map_or_else(|| open.to_owned(), |at| format!("{at:.0}"))
        };
        for segment in indicator.segments.iter().filter(|_| indicator.accelerated) {
            let _ = writeln!(
                text,
                "  {} to {}  {}",
                time(segment.from, "the beginning"),
                time(segment.to, "the end"),
                segment.table
            );
        }
        for rollup in &indicator.rollups {
            let _ = match (rollup.status, &rollup.reason, rollup.estimated_rows) {
                (Status::Used, _, Some(rows)) => {
                    writeln!(text, "  {}: about {} rows are read.", rollup.table, HumanCount(rows))
                }
                (_, Some(reason), _) => writeln!(text, "  {}: {}", rollup.table, reason.message),
                _ => Ok(()),
            };
        }
        let sql = self.sql.iter().filter(|_| show_sql).flat_map(|sql| sql.lines()).map(|line| format!("    {line}\n"));
        text.extend(indicator.notes.iter().map(|note| format!("  {}\n", note.message)).chain(sql));
        text
    }
}
