//! `rollhouse advise`.

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{ArgGroup, Args};
use itertools::Itertools;
use serde_json::json;

use super::input::{self, Viewing};
use super::work::Load;
use super::{Options, backfill, exit_code};
use crate::advise::{Advice, Asked, MAX_ROLLUPS, Proposal, Unserved, Workload, advise, script};
use crate::backfill::{Backfill, Wishes};
use crate::clickhouse::Client;
use crate::dashboard::{View, time};
use crate::engine::prepare::prepare;
use crate::error::{Error, Result};
use crate::reason::Code;
use crate::time::{Interval, nanos};
use crate::verify::{Limits, Session};

/// How often a dashboard is viewed with some variable narrowed from All, compared with as it was saved.
const NARROWED: f64 = 0.5;
const EXAMPLES: &str = "Examples:
  rollhouse advise dashboard.json --from now-30d > rollups.sql
  rollhouse advise --query-log now-7d
  rollhouse advise overview.json errors.json --apply

With --apply, exits with 3 if a backfill left some period unfinished.";

/// Propose the few rollups that save the most, and create them if asked
///
/// It reads a sample of each table to estimate sizes and speed, and proposes nothing that would not beat raw. The
/// output is a SQL script, with what undoes it in comments. Existing rollups are never changed or dropped. It also
/// names those that are unused or lose data.
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("workload").required(true).multiple(true))]
pub(super) struct Command {
    /// An exported dashboard, a file with one query, - for standard input, or the SQL itself
    #[arg(value_name = "FILE|SQL", group = "workload")]
    inputs: Vec<String>,
    /// Take the database's queries from system.query_log, since this time
    #[arg(long, value_name = "TIME", num_args = 0..=1, default_missing_value = "now-7d", group = "workload")]
    query_log: Option<String>,
    #[command(flatten)]
    viewing: Viewing,
    /// The most new rollups for one table
    #[arg(long, value_name = "N", default_value_t = MAX_ROLLUPS)]
    max_rollups: usize,
    /// Create the rollups and backfill them, after asking
    #[arg(long)]
    apply: bool,
    /// Do not ask
    #[arg(long, short, requires = "apply")]
    yes: bool,
    #[command(flatten)]
    load: Load,
}

pub(super) async fn run(command: Command, options: &Options) -> Result<ExitCode> {
    if command.apply && !command.yes && !std::io::stdin().is_terminal() {
        return Err(Error::input("--apply asks first, and there is no terminal to ask on. Add --yes."));
    }
    let (view, limits) = (command.viewing.view(), command.load.limits());
    let (asked, failed) = of_dashboards(&command.inputs, &view, options).await?;
    let session = Session::open(Client::new(options.reader()?)?, "advice", limits).await?;
    let mut workload = match &command.query_log {
        Some(since) => {
            Workload::of_query_log(&session, Interval::from(nanos(time::instant(since, &time::now_in("UTC"), false)?)))
                .await?
        }
        None => Workload::default(),
    };
    workload.queries.extend(asked);
    let mut advice = advise(&session, &workload, command.max_rollups).await?;
    advice.unserved.extend(failed);
    if !command.apply || advice.proposals.is_empty() {
        options.print(&advice, &text(&advice))?;
        return Ok(ExitCode::SUCCESS);
    }

    if options.json {
        eprintln!("{}", text(&advice))
    } else {
        println!("{}", text(&advice))
    }
    if advice.proposals.iter().any(|proposal| proposal.on_cluster) {
        return Err(Error::input(
            "--apply works on one server. Run the script above; then `rollhouse backfill TABLE` gives the command for each shard.",
        ));
    }
    if !command.yes && !confirmed(advice.proposals.len()) {
        return Err(Error::input("Nothing was created."));
    }
    let done = apply(&advice.proposals, limits, options).await?;
    options.print(
        &json!({ "advice": advice, "backfills": done }),
        &done.iter().map(|own| backfill::text(own, false)).join("\n"),
    )?;
    Ok(exit_code(done.iter().all(Backfill::is_complete)))
}

async fn of_dashboards(inputs: &[String], view: &View, options: &Options) -> Result<(Vec<Asked>, Vec<Unserved>)> {
    let (engine, mut asked, mut failed) = (input::engine(options)?, Vec::<Asked>::new(), Vec::new());
    for argument in inputs {
        let dashboard = input::load(argument)?;
        let narrowed = dashboard.narrowed_views(view);
        for (own, supposed) in [(view, false)].into_iter().chain(narrowed.iter().map(|own| (own, true))) {
            let weight = if supposed { NARROWED / narrowed.len() as f64 } else { 1.0 };
            for panel in dashboard.queries(own)? {
                match async { prepare(&engine, &panel.query?, panel.window).await }.await {
                    Ok(prepared) => asked.push(Asked { label: panel.label, sql: prepared.sql, weight, supposed }),
                    Err(error) if !supposed => failed
                        .push(Unserved { query: panel.label, reason: Code::UnsupportedSql.because(error.message) }),
                    Err(_) => {}
                }
            }
        }
    }
    Ok((asked, failed))
}

fn confirmed(rollups: usize) -> bool {
    eprint!(
        "Create and backfill {}? [y/N] ",
        if rollups == 1 { "this rollup".to_owned() } else { format!("these {rollups} rollups") }
    );
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

async fn apply(proposals: &[Proposal], limits: Limits, options: &Options) -> Result<Vec<Backfill>> {
    let (client, mut done) = (Client::new(options.writer()?)?, Vec::new());
    for proposal in proposals {
        let session = Session::open(client.clone(), "backfill", limits).await?;
        for statement in &proposal.create {
            client.execute(session.statement(statement)).await?;
        }
        let session = Session::open(client.clone(), "backfill", limits).await?;
        let wishes = Wishes { range: Interval::ALL, repair: false, dry_run: false };
        let resumable = |error: Error| {
            Error::new(error.kind, format!("{error}\nTo go on, run: rollhouse backfill {}", proposal.table))
        };
        done.push(backfill::with_progress(&session, &proposal.table, wishes, options).await.map_err(resumable)?);
    }
    Ok(done)
}

/// A script: all that is not a statement is a comment, whatever line breaks a panel's title has.
fn text(advice: &Advice) -> String {
    let comment = |text: String| text.split(['\n', '\r']).map(|line| format!("-- {line}")).join("\n");
    let proposal = |own: &Proposal| {
        let head = comment(format!("{}\n{}\nServes: {}", own.table, own.summary(), own.serves.join("; ")));
        let tail = comment(format!("To fill it: rollhouse backfill {}\nTo undo it:\n{}", own.table, script(&own.undo)));
        format!("{head}\n{}\n{tail}", script(&own.create))
    };
    let section = |heading: &str, lines: Vec<String>| {
        (!lines.is_empty()).then(|| comment(format!("{heading}\n  {}", lines.join("\n  "))))
    };
    let rest = [
        advice.proposals.is_empty().then(|| comment("No new rollup is worth having.".to_owned())),
        section(
            "These stay on raw:",
            advice.unserved.iter().map(|own| format!("{}: {}", own.query, own.reason.message)).collect(),
        ),
        section(
            "Of what exists:",
            advice.findings.iter().map(|own| format!("{}: {}", own.table, own.message)).collect(),
        ),
    ];
    advice.proposals.iter().map(proposal).chain(rest.into_iter().flatten()).join("\n\n")
}
