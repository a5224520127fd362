//! A 12-panel dashboard before and after `rollhouse advise --apply`, and a backfill against one plain INSERT.
//!
//! It needs a ClickHouse at `CLICKHOUSE_URL`, in which it creates and drops the database `advice_bench`. Panels go
//! through the plugin's engine one after another, with the cache off and without Grafana.

#[path = "../../tests/integration/families/dashboard.rs"]
mod dashboard;

use std::process::Command;
use std::time::{Duration, Instant};

use clap::Parser;
use rollhouse::clickhouse::{Client, Connection, Origin, Statement};
use rollhouse::dashboard::{Dashboard, View};
use rollhouse::engine::prepare::prepare;
use rollhouse::engine::{Engine, Options, Request};
use rollhouse::query::Acceleration;
use serde_json::Value;

const DATABASE: &str = "advice_bench";
const DAYS: i64 = 91;
const RUNS: usize = 3;

macro_rules! family {
    ($name:literal) => {
        ($name, [family!($name, "raw"), family!($name, "rows"), family!($name, "panels")])
    };
    ($name:literal, $file:literal) => {
        include_str!(concat!("../../tests/integration/families/", $name, "/", $file, ".sql"))
    };
}
const FAMILIES: [(&str, [&str; 3]); 3] = [family!("traces"), family!("vitals_wide"), family!("revenue")];

#[derive(Parser)]
struct Arguments {
    /// Of each family
    #[arg(long, default_value_t = 60_000_000)]
    rows: u64,
    /// Run only this one
    #[arg(long)]
    family: Option<String>,
    #[arg(long, env = "CLICKHOUSE_URL")]
    url: url::Url,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

struct Bench {
    url: url::Url,
    writer: Client,
}

#[tokio::main]
async fn main() {
    let Arguments { rows, family, url, .. } = Arguments::parse();
    let server = Client::new(Connection { read_only: false, ..Connection::new(url.clone()) }).unwrap();
    let writer = Connection { read_only: false, database: DATABASE.to_owned(), ..Connection::new(url.clone()) };
    let bench = Bench { url, writer: Client::new(writer).unwrap() };
    let drop_database = || server.execute(Statement::new(format!("DROP DATABASE IF EXISTS {DATABASE} SYNC")));
    println!("{rows} rows over {DAYS} days; the last 90 days in steps of a day; medians of {RUNS} runs\n");
    println!(
        "| family | rollups | accelerated | raw, ms | advised, ms | speed-up | plain INSERT, s | backfill, s | ratio |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (name, [raw, fill, panels]) in
        FAMILIES.into_iter().filter(|(name, _)| family.as_ref().is_none_or(|own| own == name))
    {
        drop_database().await.unwrap();
        server.execute(Statement::new(format!("CREATE DATABASE {DATABASE} ENGINE = Atomic"))).await.unwrap();
        bench.load(raw, fill, rows).await;
        let file = tempfile::NamedTempFile::new().unwrap();
        let exported = dashboard::exported(panels, "now-90d", "1d");
        std::fs::write(&file, &exported).unwrap();
        let applied = bench.rollhouse(&["advise", file.path().to_str().unwrap(), "--apply", "--yes"]);
        let proposals = applied["advice"]["proposals"].as_array().expect("nothing was proposed: use more rows");
        let (accelerated, raw, advised) = bench.dashboard(&exported).await;
        let (plain, backfill) = bench.backfills(proposals).await;
        println!(
            "| {name} | {} | {accelerated} of 12 | {:.0} | {:.0} | {:.1} | {plain:.2} | {backfill:.2} | {:.2} |",
            proposals.len(),
            raw * 1e3,
            advised * 1e3,
            raw / advised,
            backfill / plain
        );
    }
    drop_database().await.unwrap();
}

fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

impl Bench {
    async fn run(&self, statement: Statement) {
        self.writer.execute(statement.timeout(Duration::from_secs(3600))).await.unwrap();
    }

    fn rollhouse(&self, arguments: &[&str]) -> Value {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rollhouse"));
        let output = command
            .args(["--url", self.url.as_str(), "--database", DATABASE, "--json"])
            .args(arguments)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Returns once merges have ended, which would disturb the timings.
    async fn load(&self, raw: &str, fill: &str, rows: u64) {
        let (seconds, now) = (DAYS * 86_400, jiff::Timestamp::now().as_second());
        self.run(Statement::new(raw)).await;
        let fill = Statement::new(fill).param("start", now - seconds).param("seconds", seconds);
        self.run(fill.param("rows", rows).param("seed", 1)).await;
        while !self.writer.rows::<Value>(Statement::new("SELECT table FROM system.merges")).await.unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    /// How many panels are accelerated, and the seconds that all take on raw and as advised.
    async fn dashboard(&self, exported: &str) -> (usize, f64, f64) {
        let reader = Connection { database: DATABASE.to_owned(), ..Connection::new(self.url.clone()) };
        let engine = Engine::new(Client::new(reader).unwrap(), Options::default());
        let (mut accelerated, mut totals) = (0, [0.0; 2]);
        for panel in Dashboard::read(exported).unwrap().queries(&View::default()).unwrap() {
            let sql = prepare(&engine, &panel.query.unwrap(), panel.window).await.unwrap().sql;
            let (_, plan) = engine.explain_within(&sql, Acceleration::Auto, Duration::from_secs(600)).await;
            accelerated += usize::from(plan.accelerated);
            for (total, acceleration) in totals.iter_mut().zip([Acceleration::Off, Acceleration::Auto]) {
                let mut seconds = Vec::new();
                for _ in 0..RUNS {
                    let request = Request {
                        sql: sql.clone(),
                        acceleration,
                        cache: false,
                        row_limit: 1 << 20,
                        origin: Origin::default(),
                    };
                    let began = Instant::now();
                    engine.answer(request).await.unwrap();
                    seconds.push(began.elapsed().as_secs_f64());
                }
                *total += median(seconds);
            }
        }
        (accelerated, totals[0], totals[1])
    }

    /// The seconds that filling every rollup takes with its view's SELECT, and with the command from start to exit.
    async fn backfills(&self, proposals: &[Value]) -> (f64, f64) {
        let (mut plain, mut backfill) = (0.0, 0.0);
        for proposal in proposals {
            let table = proposal["table"].as_str().unwrap();
            let (_, select) = proposal["create"][1].as_str().unwrap().split_once(" AS\n").unwrap();
            let mut seconds = [Vec::new(), Vec::new()];
            for turn in 0..2 * RUNS {
                self.run(Statement::new(format!("TRUNCATE TABLE {table}"))).await;
                let began = Instant::now();
                match turn % 2 {
                    0 => self.run(Statement::new(format!("INSERT INTO {table} {select}"))).await,
                    _ => drop(self.rollhouse(&["backfill", table])),
                }
                seconds[turn % 2].push(began.elapsed().as_secs_f64());
            }
            let [own, theirs] = seconds.map(median);
            (plain, backfill) = (plain + own, backfill + theirs);
        }
        (plain, backfill)
    }
}
