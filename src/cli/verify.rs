//! `rollhouse verify`.

use std::process::ExitCode;

use clap::Args;
use indicatif::HumanCount;
use itertools::Itertools;

use super::work::{Load, PERIODS_SHOWN, Range, listed, rest};
use super::{Options, exit_code};
use crate::clickhouse::Client;
use crate::error::{Error, Result};
use crate::sql::TableName;
use crate::verify::{Drift, DriftKind, Session, Verdict, verify};

const EXAMPLES: &str = "Examples:
  rollhouse --database shop verify
  rollhouse verify shop.events_hourly --from now-2d --json

Exits with 3 on drift, and with 1 if it could not compare.";

/// Compare each rollup with raw, and each cascade with its parent
///
/// Every count, sum and sketch is compared, bucket by bucket and group by group. A percentile may be off by its
/// sketch's error in rank. Periods past a TTL are left out. It only reads.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Command {
    /// Rollups, or raw tables for all of theirs [default: every rollup in the database]
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    load: Load,
}

pub(super) async fn run(command: Command, options: &Options) -> Result<ExitCode> {
    let range = command.range.interval()?;
    let session = Session::open(Client::new(options.reader()?)?, "verify", command.load.limits()).await?;
    let tables = command.tables.iter().map(|name| TableName::parse(name, &session.database)).collect_vec();
    let bar = options.progress(0, "rows");
    let found = verify(&session, &tables, range, &bar).await;
    bar.finish_and_clear();
    let found = found?;
    let skipped = found.skipped.iter().map(|own| format!("{}: not compared. {}", own.table, own.reason.message));
    let text = found.compared.iter().map(verdict).chain(skipped).join("\n");
    if found.compared.is_empty() {
        // A job that checks nothing must not pass.
        let hint = if text.is_empty() { "Name a table, or another database with --database." } else { &text };
        return Err(Error::input(format!("There is no rollup to compare in {}. {hint}", session.database)));
    }
    options.print(&found, &text)?;
    Ok(exit_code(found.compared.iter().all(|verdict| verdict.drift.is_empty())))
}

fn verdict(verdict: &Verdict) -> String {
    let Verdict { table, against, rows, drift, busy } = verdict;
    let head = match drift.len() {
        0 => format!("{table} equals {against} ({} rows)", HumanCount(*rows)),
        periods => format!(
            "{table} differs from {against}{}{}",
            drift.iter().take(PERIODS_SHOWN).map(line).join(""),
            rest(periods)
        ),
    };
    head + &listed("Not judged, since they were written without a pause:", busy)
}

fn line(drift: &Drift) -> String {
    let counts = drift.rollup_rows.zip(drift.raw_rows).filter(|(own, raw)| own != raw);
    let counts =
        counts.map(|(own, raw)| format!(", {} rows against {}", HumanCount(own), HumanCount(raw))).unwrap_or_default();
    let what = match drift.kind {
        DriftKind::Less => "holds less".to_owned(),
        DriftKind::More => "holds more".to_owned(),
        DriftKind::Different if drift.measures.is_empty() => "has other groups".to_owned(),
        DriftKind::Different => format!("differs in {}", drift.measures.join(", ")),
    };
    format!("\n    {} to {}  {what}{counts}", drift.period.from, drift.period.to)
}
