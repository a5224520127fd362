//! Holds the collector at a rate, then restarts ClickHouse and the collector under that load, and counts what was
//! stored. Fails if the rate is missed, memory passes 100 MB, or a beacon is lost or doubled in any table.

mod load;
mod process;

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clap::Parser;
use rollhouse::clickhouse::{Client, Connection, Statement};
use rollhouse::error::Result;
use rollhouse::vitals::schema;
use serde::Deserialize;
use tokio::time::sleep;

use self::load::{SAMPLES_PER_BEACON, Tally};
use self::process::Process;

const MAX_MEGABYTES: f64 = 100.0;
/// ClickHouse is keeping up if, at the end of the steady run, it is no further behind than this.
const MAX_LAG_SECONDS: f64 = 5.0;
const PHASE: Duration = Duration::from_secs(4);

#[derive(Parser)]
struct Arguments {
    /// A Python that has the embedded ClickHouse engine
    #[arg(long)]
    python: PathBuf,
    /// Beacons a second
    #[arg(long, default_value_t = 20_000)]
    rate: u32,
    /// The length of the steady run. A minute at the default rate fills the collector's memory of ids
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    #[arg(long, default_value_t = 512)]
    connections: usize,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Count {
    name: String,
    n: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    // Not the system's temporary folder, which may be in memory: the spool has to pay for real writes.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder can be made");
    let [server_port, port] = free_ports();
    let url = format!("http://127.0.0.1:{server_port}");
    let mut clickhouse = Process::start(server(&arguments.python, server_port, folder.path()), server_port).await;
    let connection =
        Connection { database: "bench".into(), read_only: false, ..Connection::new(url.parse().expect("a URL")) };
    schema::apply(connection.clone()).await?;
    let client = Client::new(connection)?;
    let mut collector = Process::start(collect(&url, port, folder.path()), port).await;

    let tally = Arc::new(Tally::default());
    let (started, idle_cpu) = (Instant::now(), clickhouse.cpu_seconds());
    let senders = load::start(port, arguments.rate, arguments.connections, &tally);
    sleep(Duration::from_secs(arguments.seconds)).await;
    let (answered, seconds) = (tally.answered.load(Relaxed), started.elapsed().as_secs_f64());
    let rate = answered as f64 / seconds;
    let cores = [collector.cpu_seconds(), clickhouse.cpu_seconds() - idle_cpu].map(|cpu| cpu / seconds);
    let stored = counts(&client, "SELECT '' AS name, count() AS n FROM web_vitals").await?[0].n;
    let lag = answered.saturating_sub(stored / SAMPLES_PER_BEACON) as f64 / rate;
    println!("beacons a second    {rate:.0} of {} offered, {} refused", arguments.rate, tally.refused.load(Relaxed));
    println!("ClickHouse's lag    {lag:.1} s");
    println!("cores used          collector {:.2}, ClickHouse {:.2}", cores[0], cores[1]);

    clickhouse.stop("TERM").await;
    sleep(PHASE).await;
    clickhouse.start_again().await;
    let mut megabytes = 0.0_f64;
    for signal in ["TERM", "KILL"] {
        run_on(&tally).await;
        megabytes = megabytes.max(collector.peak_megabytes());
        collector.stop(signal).await;
        collector.start_again().await;
    }
    run_on(&tally).await;
    tally.stop.store(true, Relaxed);
    senders.join_all().await;
    megabytes = megabytes.max(collector.peak_megabytes());
    collector.stop("TERM").await;
    println!("peak memory         {megabytes:.0} MB");

    let exact = is_exact(&client, &tally).await?;
    let held = rate >= 0.99 * f64::from(arguments.rate) && lag <= MAX_LAG_SECONDS;
    let passed = exact && held && megabytes < MAX_MEGABYTES;
    println!("{}", if passed { "passed" } else { "FAILED" });
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Waits until beacons are being answered again, and for a while longer.
async fn run_on(tally: &Tally) {
    let (before, since) = (tally.answered.load(Relaxed), Instant::now());
    while tally.answered.load(Relaxed) < before + 1000 {
        assert!(since.elapsed() < Duration::from_secs(120), "the collector did not recover");
        sleep(Duration::from_millis(100)).await;
    }
    sleep(PHASE).await;
}

async fn is_exact(client: &Client, tally: &Tally) -> Result<bool> {
    let beacons = tally.answered.load(Relaxed);
    let tables = counts(
        client,
        "SELECT 'rows' AS name, count() AS n FROM web_vitals \
         UNION ALL SELECT 'distinct ids', uniqExact(id) FROM web_vitals \
         UNION ALL SELECT _table, sum(samples) FROM merge('^web_vitals_.*_(5m|1h|1d)$') GROUP BY _table",
    )
    .await?;
    let lcp = "SELECT 'sum of LCP' AS name, sum(toUInt64(value)) AS n FROM web_vitals WHERE metric = 'LCP'";
    let lcp = counts(client, lcp).await?;
    let expected = tables.iter().map(|count| (count, beacons * SAMPLES_PER_BEACON));
    let wrong: Vec<_> =
        expected.chain([(&lcp[0], tally.lcp_sum.load(Relaxed))]).filter(|(count, right)| count.n != *right).collect();
    println!("after the restarts  {beacons} beacons answered; raw and {} rollups checked", tables.len() - 2);
    for (Count { name, n }, right) in &wrong {
        println!("  {name}: {n}, not {right}");
    }
    Ok(wrong.is_empty())
}

async fn counts(client: &Client, sql: &str) -> Result<Vec<Count>> {
    client.rows(Statement::new(sql)).await
}

fn server(python: &Path, port: u16, folder: &Path) -> Command {
    let mut command = Command::new(python);
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/dev/clickhouse"), "--port", &port.to_string(), "--data"]);
    command.arg(folder.join("data"));
    command
}

fn collect(url: &str, port: u16, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rollhouse"));
    command.env_clear().args(["--url", url, "--database", "bench", "vitals", "collect"]);
    command.args(["--listen", &format!("127.0.0.1:{port}"), "--trusted-proxy", "127.0.0.1", "--spool"]);
    command.arg(folder.join("spool"));
    command
}

fn free_ports() -> [u16; 2] {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a port is free"));
    listeners.map(|listener| listener.local_addr().expect("it is bound").port())
}
