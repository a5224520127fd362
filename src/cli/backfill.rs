//! `rollhouse backfill`.

use std::process::ExitCode;

use clap::Args;
use indicatif::HumanCount;
use itertools::Itertools;

use super::work::{Load, Range, listed};
use super::{Options, exit_code};
use crate::backfill::{Backfill, Report, Wishes, backfill};
use crate::clickhouse::Client;
use crate::error::Result;
use crate::sql::TableName;
use crate::verify::Session;

const EXAMPLES: &str = "Examples:
  rollhouse backfill events_hourly --dry-run
  rollhouse backfill events_hourly --from 2026-03-01 --to 2026-03-08 --repair

Exits with 3 if some period was left differing from raw.";

/// Fill a rollup, and the rollups that it feeds, from the raw table
///
/// Inserts can go on meanwhile. It can be killed and run again, and never adds a row twice. It fills the periods in
/// which the rollup holds less than raw and reports those in which it holds more. It never touches a period that is
/// past raw's TTL or before raw's first row.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Command {
    /// The rollup or its materialized view, as NAME or DATABASE.NAME
    table: String,
    #[command(flatten)]
    range: Range,
    /// Also rewrite the periods that hold more than raw or other values. What is replaced is kept in a backup table
    #[arg(long)]
    repair: bool,
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    load: Load,
}

pub(super) async fn run(command: Command, options: &Options) -> Result<ExitCode> {
    let wishes = Wishes { range: command.range.interval()?, repair: command.repair, dry_run: command.dry_run };
    let connection = if wishes.dry_run { options.reader()? } else { options.writer()? };
    let session = Session::open(Client::new(connection)?, "backfill", command.load.limits()).await?;
    let done = with_progress(&session, &TableName::parse(&command.table, &session.database), wishes, options).await?;
    options.print(&done, &text(&done, wishes.dry_run))?;
    Ok(exit_code(done.is_complete()))
}

pub(super) async fn with_progress(
    session: &Session,
    table: &TableName,
    wishes: Wishes,
    options: &Options,
) -> Result<Backfill> {
    let bar = options.progress(0, "rows");
    let done = backfill(session, table, wishes, &bar).await;
    bar.finish_and_clear();
    done
}

pub(super) fn text(done: &Backfill, dry_run: bool) -> String {
    let (filled, repaired) = if dry_run { ("Would fill:", "Would repair:") } else { ("Filled:", "Repaired:") };
    let table = |report: &Report| {
        let head = match report.rows {
            0 if report.repaired.is_empty() => format!("{}: nothing to fill", report.table),
            rows => format!("{}: {} rows of raw", report.table, HumanCount(rows)),
        };
        [
            head,
            listed(filled, &report.filled),
            listed(repaired, &report.repaired),
            report.backup.iter().map(|backup| format!("\n  What was replaced is in {backup}.")).collect(),
            listed(
                "Left as they are, with more than raw or other values. If raw is right, use --repair:",
                &report.differing,
            ),
            listed(
                "Written without a pause, and perhaps still short. Run this again once they are over:",
                &report.busy,
            ),
            listed("Not filled, since the view's SELECT does not give raw's rows for them:", &report.unfillable),
        ]
        .concat()
    };
    done.tables.iter().map(table).chain(done.notes.iter().cloned()).join("\n")
}
