//! Sample data. This decides how many rows fall in each hour; `seed.sql` makes them up on the server.

use std::f64::consts::TAU;
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use super::{fill, hint_at_init};
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};

const INSERT: &str = include_str!("seed.sql");

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// A statement has a fixed cost in each view, and takes memory for each rollup row that it makes.
const ROWS_PER_STATEMENT: f64 = 100_000.0;
const HOURS_PER_STATEMENT: (usize, usize) = (8, 720);

/// Fills the time from the table's newest row up to now, so it can be stopped and run again.
pub struct Seeder {
    client: Client,
    rows_per_second: f64,
    /// When this run began to fill, and the number of its first row.
    origin: (i64, u64),
    filled_until: i64,
    regression: i64,
    /// The server's clock minus ours, in seconds.
    clock_offset: i64,
    started: i64,
}

#[derive(Deserialize)]
struct Contents {
    now: i64,
    rows: u64,
    /// The time of the newest sample row, or zero.
    newest: i64,
}

impl Seeder {
    /// At the density of `rows` over the last `days`. The regression takes the last tenth of them.
    pub async fn new(client: Client, rows: u64, days: u16) -> Result<Self> {
        let sql = "SELECT toInt64(now()) AS now, count() AS rows, \
                   toInt64(maxIf(ts, startsWith(project, 'demo-'))) AS newest FROM web_vitals";
        let contents: Vec<Contents> = client.rows(Statement::new(sql).purpose("seed")).await.map_err(hint_at_init)?;
        let contents = contents.first().ok_or_else(|| Error::internal("Counting the rows gave no answer."))?;
        if contents.rows > 0 && contents.newest == 0 {
            return Err(Error::input(
                "web_vitals holds real beacons, and sample rows would mix with them in every rollup. \
                 Choose another --database.",
            ));
        }
        let (now, span) = (contents.now, i64::from(days) * DAY);
        let from = (contents.newest + 1).max(now - span);
        Ok(Self {
            client,
            rows_per_second: rows as f64 / (traffic_until(now) - traffic_until(now - span)),
            origin: (from, contents.rows),
            filled_until: from,
            regression: now - span / 10,
            clock_offset: now - jiff::Timestamp::now().as_second(),
            started: now,
        })
    }

    /// How many rows [`Self::fill`] will add.
    pub fn missing_rows(&self) -> u64 {
        self.row_at(self.started).saturating_sub(self.row_at(self.filled_until))
    }

    /// Adds the history, and tells `progress` of each statement's rows.
    pub async fn fill(&mut self, progress: impl Fn(u64)) -> Result<()> {
        self.fill_until(self.started, progress).await
    }

    /// Keeps rows arriving until an insert fails.
    pub async fn follow(&mut self, every: Duration) -> Result<()> {
        loop {
            tokio::time::sleep(every).await;
            self.fill_until(jiff::Timestamp::now().as_second() + self.clock_offset, |_| {}).await?;
        }
    }

    async fn fill_until(&mut self, end: i64, progress: impl Fn(u64)) -> Result<()> {
        let hours = (ROWS_PER_STATEMENT / self.rows_per_second / HOUR as f64) as usize;
        let hours = hours.clamp(HOURS_PER_STATEMENT.0, HOURS_PER_STATEMENT.1);
        while self.filled_until < end {
            let next_hour = |&time: &i64| (time < end).then(|| ((time / HOUR + 1) * HOUR).min(end));
            let bounds = std::iter::successors(Some(self.filled_until), next_hour).take(hours + 1).collect_vec();
            let until = bounds[bounds.len() - 1];
            let rows = self.row_at(until) - self.row_at(self.filled_until);
            if rows > 0 {
                self.client.execute(self.insert(&bounds, rows)).await?;
                progress(rows);
            }
            self.filled_until = until;
        }
        Ok(())
    }

    fn insert(&self, bounds: &[i64], rows: u64) -> Statement {
        let (firsts, starts, paces): (Vec<u64>, Vec<i64>, Vec<f64>) = bounds
            .iter()
            .map(|&time| (time, self.row_at(time)))
            .tuple_windows()
            .filter(|((_, first), (_, next))| first < next)
            .map(|((start, first), (end, next))| (first, start, (end - start) as f64 / (next - first) as f64))
            .multiunzip();
        let values = [
            ("firsts", format!("{firsts:?}")),
            ("starts", format!("{starts:?}")),
            ("paces", format!("{paces:?}")),
            ("first", firsts[0].to_string()),
            ("rows", rows.to_string()),
            ("regression", self.regression.to_string()),
        ];
        Statement::new(fill(INSERT, &values.each_ref().map(|(name, value)| (*name, value.as_str()))))
            .purpose("seed")
            .setting("parallel_view_processing", 1)
            .setting("insert_deduplicate", 0)
            .timeout(Duration::from_secs(1800))
    }

    /// The number of the first row at or after `time`.
    fn row_at(&self, time: i64) -> u64 {
        let (origin, first) = self.origin;
        first + (self.rows_per_second * (traffic_until(time) - traffic_until(origin))).round() as u64
    }
}

/// The integral of a traffic that averages 1 a second, and peaks at 16:00 UTC and on Tuesdays.
fn traffic_until(time: i64) -> f64 {
    let wave = |period: i64, peak: i64, height: f64| {
        height * period as f64 / TAU * (TAU * ((time - peak) % period) as f64 / period as f64).sin()
    };
    time as f64 + wave(DAY, 16 * HOUR, 0.5) + wave(7 * DAY, 5 * DAY + 16 * HOUR, 0.15)
}
