//! What the commands that read whole tables have in common: a range, limits and a progress bar.

use clap::{Args, value_parser};
use indicatif::ProgressBar;
use itertools::Itertools;

use crate::dashboard::time;
use crate::error::{Error, Result};
use crate::time::{Interval, nanos};
use crate::verify::{Limits, Period, Progress};

/// More are only counted. `--json` has them all.
pub(super) const PERIODS_SHOWN: usize = 10;

#[derive(Args)]
pub(super) struct Range {
    /// Begin with the bucket around this time, such as now-7d or 2026-03-01 (UTC) [default: raw's first row]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// End with the bucket before this time [default: no end]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
}

impl Range {
    pub(super) fn interval(&self) -> Result<Interval> {
        let now = time::now_in("UTC");
        let end = |text: &Option<String>, open, is_end| {
            text.as_ref().map_or(Ok(open), |text| time::instant(text, &now, is_end).map(nanos))
        };
        let range =
            Interval::new(end(&self.from, Interval::ALL.start, false)?, end(&self.to, Interval::ALL.end, true)?);
        if range.is_empty() { Err(Error::input("--from must be before --to.")) } else { Ok(range) }
    }
}

#[derive(Args)]
pub(super) struct Load {
    /// The server's threads for each statement
    #[arg(long, value_name = "N", default_value_t = Limits::default().threads, value_parser = value_parser!(u32).range(1..))]
    threads: u32,
    /// The server's memory for each statement. Large groupings spill to disk
    #[arg(long, value_name = "MIB", default_value_t = Limits::default().memory_bytes >> 20, value_parser = value_parser!(u64).range(64..1 << 30))]
    memory: u64,
    /// Raw rows in each step. A step is at least one bucket
    #[arg(long, value_name = "N", default_value_t = Limits::default().rows_a_step, value_parser = value_parser!(u64).range(1..))]
    step_rows: u64,
}

impl Load {
    pub(super) fn limits(&self) -> Limits {
        Limits {
            threads: self.threads,
            memory_bytes: self.memory << 20,
            rows_a_step: self.step_rows,
            ..Limits::default()
        }
    }
}

impl Progress for ProgressBar {
    fn planned(&self, rows: u64) {
        self.inc_length(rows);
    }

    fn done(&self, rows: u64) {
        self.inc(rows);
    }
}

/// A heading and its periods, or nothing if there are none.
pub(super) fn listed(heading: &str, periods: &[Period]) -> String {
    let shown =
        periods.iter().take(PERIODS_SHOWN).map(|period| format!("\n    {} to {}", period.from, period.to)).join("");
    if periods.is_empty() { String::new() } else { format!("\n  {heading}{shown}{}", rest(periods.len())) }
}

pub(super) fn rest(periods: usize) -> String {
    if periods > PERIODS_SHOWN { format!("\n    and {} more", periods - PERIODS_SHOWN) } else { String::new() }
}
