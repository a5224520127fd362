//! The `rollhouse` command. Each subcommand has a file with its arguments and a `run` function.

mod advise;
mod backfill;
mod explain;
mod input;
mod options;
mod verify;
mod vitals;
mod work;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::options::Options;
use crate::error::Result;

/// The exit code of a command that ran, and found or left something wrong. An error is 1, and bad usage 2.
const UNFINISHED: u8 = 3;

fn exit_code(all_is_well: bool) -> ExitCode {
    if all_is_well { ExitCode::SUCCESS } else { ExitCode::from(UNFINISHED) }
}

/// Works with a ClickHouse server's rollups, and collects web vitals.
#[derive(Parser)]
#[command(name = "rollhouse", version, after_help = "The password is read from CLICKHOUSE_PASSWORD.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    Explain(explain::Command),
    Advise(advise::Command),
    Backfill(backfill::Command),
    Verify(verify::Command),
    /// Real-user monitoring: create the tables, collect beacons, load sample data
    #[command(subcommand)]
    Vitals(vitals::Command),
}

impl Command {
    async fn run(self, options: &Options) -> Result<ExitCode> {
        match self {
            Self::Explain(command) => explain::run(command, options).await,
            Self::Advise(command) => advise::run(command, options).await,
            Self::Backfill(command) => backfill::run(command, options).await,
            Self::Verify(command) => verify::run(command, options).await,
            Self::Vitals(command) => vitals::run(command, options).await.map(|()| ExitCode::SUCCESS),
        }
    }
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_ansi(false).init();
    command.run(&options).await.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
