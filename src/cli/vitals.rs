//! `rollhouse vitals`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use axum::http::HeaderName;
use clap::{Args, Subcommand, value_parser};
use indicatif::HumanCount;
use ipnet::IpNet;
use serde_json::json;
use tokio::net::TcpListener;
use xxhash_rust::xxh3::xxh3_64;

use super::Options;
use crate::clickhouse::{Client, Connection};
use crate::error::{Error, Result};
use crate::vitals::collector::{Collector, Settings};
use crate::vitals::schema;
use crate::vitals::seed::Seeder;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Create the database, the raw table and its rollups. What exists is left as it is
    Init {
        /// Print the statements and run none
        #[arg(long)]
        dry_run: bool,
    },
    /// Take browsers' beacons at POST /rum/collect and insert them. Also serves /health and /metrics
    Collect(Collect),
    /// Load made-up page views, from the newest row in the table up to now
    Seed(Seed),
}

#[derive(Args)]
pub(super) struct Collect {
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
    /// Refuse beacons of projects other than these [default: take any]
    #[arg(long = "project", value_name = "NAME", value_delimiter = ',')]
    projects: Vec<String>,
    /// The address or network of a proxy whose X-Forwarded-For and country header are believed
    #[arg(long = "trusted-proxy", value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    trusted_proxies: Vec<IpNet>,
    /// The header in which a trusted proxy gives the two-letter country code
    #[arg(long, value_name = "NAME", default_value = "CF-IPCountry")]
    country_header: HeaderName,
    /// The share of sessions to keep, above 0 and up to 1
    #[arg(long, value_name = "SHARE", default_value_t = 1.0, value_parser = share)]
    sample_rate: f64,
    /// Beacons a second from one address, averaged over 10 seconds; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = 100)]
    rate_limit: u32,
    /// Routes for each project. Further ones are stored as (other)
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = value_parser!(u32).range(1..))]
    max_routes: u32,
    /// Where beacons wait for their insert [default: a folder for this server and database in ~/.local/state/rollhouse]
    #[arg(long, value_name = "FOLDER")]
    spool: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Seed {
    /// How many rows the whole period gets. A row is one metric of one page view
    #[arg(long, default_value_t = 3_000_000, value_parser = value_parser!(u64).range(1..=1_000_000_000_000))]
    rows: u64,
    /// The length of the period, which ends now. One route's LCP regresses in its last tenth
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u16).range(1..=3650))]
    days: u16,
    /// Then keep adding rows at the same rate, every few seconds, until stopped
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "2",
          value_parser = value_parser!(u64).range(1..))]
    follow: Option<u64>,
}

pub(super) async fn run(command: Command, options: &Options) -> Result<()> {
    match command {
        Command::Init { dry_run: true } => {
            let statements = schema::statements();
            options.print(&json!({ "statements": statements }), &format!("{};", statements.join(";\n\n")))
        }
        Command::Init { dry_run: false } => init(options).await,
        Command::Collect(arguments) => collect(arguments, options).await,
        Command::Seed(arguments) => seed(arguments, options).await,
    }
}

async fn init(options: &Options) -> Result<()> {
    let schema::Applied { created, earlier_rows } = schema::apply(options.writer()?).await?;
    let text = match (created.len(), earlier_rows) {
        (0, _) => "The web-vitals tables are all there.".to_owned(),
        (count, 0) => format!("Created {count} tables and views for web vitals."),
        (_, rows) => format!(
            "Created {}. A new rollup lacks the {} rows already in web_vitals: `rollhouse backfill TABLE` adds them.",
            created.join(", "),
            HumanCount(rows)
        ),
    };
    options.print(&json!({ "created": created, "earlierRows": earlier_rows }), &text)
}

async fn collect(arguments: Collect, options: &Options) -> Result<()> {
    let connection = options.writer()?;
    let settings = Settings {
        spool: arguments.spool.map_or_else(|| default_spool(&connection), Ok)?,
        projects: arguments.projects.iter().map(|project| project.trim().to_owned()).collect(),
        trusted_proxies: arguments.trusted_proxies,
        country_header: arguments.country_header,
        sample_rate: arguments.sample_rate,
        rate_limit: arguments.rate_limit,
        max_routes: arguments.max_routes as usize,
    };
    let cannot_listen = |error| Error::input(format!("Cannot listen on {}: {error}.", arguments.listen));
    let listener = TcpListener::bind(&arguments.listen).await.map_err(cannot_listen)?;
    let url = format!("http://{}/rum/collect", listener.local_addr().map_err(cannot_listen)?);
    let collector = Collector::start(Client::new(connection)?, settings).await?;
    let stop = stop_signal().map_err(|error| Error::internal(format!("Cannot watch for signals: {error}.")))?;
    options.print(&json!({ "url": url }), &format!("Collecting at {url}"))?;
    collector.serve(listener, stop).await
}

/// One for each destination, so that what is left for one database never reaches another.
fn default_spool(connection: &Connection) -> Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| Error::input("This user has no home folder, so give --spool."))?;
    let destination = format!("{} {}", &connection.url[url::Position::BeforeHost..], connection.database);
    Ok(home.join(format!(".local/state/rollhouse/spool-{:016x}", xxh3_64(destination.as_bytes()))))
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "expected an address such as 127.0.0.1, or a network such as 10.0.0.0/8")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| *share > 0.0 && *share <= 1.0).ok_or("expected a share such as 0.1, for a tenth")
}

async fn seed(arguments: Seed, options: &Options) -> Result<()> {
    let mut seeder = Seeder::new(Client::new(options.writer()?)?, arguments.rows, arguments.days).await?;
    let rows = seeder.missing_rows();
    let bar = options.progress(rows, "rows");
    seeder.fill(|rows| bar.inc(rows)).await?;
    bar.finish_and_clear();
    options.print(&json!({ "rows": rows }), &format!("Added {} rows to web_vitals.", HumanCount(rows)))?;
    match arguments.follow {
        Some(seconds) => seeder.follow(Duration::from_secs(seconds)).await,
        None => Ok(()),
    }
}
