//! How a table's rows are spread over time, as far as its parts tell.

use crate::time::{Interval, Intervals, Nanos, is_open};

#[derive(Debug, Clone, Default)]
pub struct Density {
    /// The rows before each instant. Between two instants they are taken to be spread evenly.
    cumulative: Vec<(Nanos, f64)>,
    /// The rows of parts that may hold any time.
    pub unlocated: f64,
    /// Uncompressed, of all columns.
    pub bytes_per_row: f64,
}

impl Density {
    /// From each part's span, rows and bytes.
    pub fn new(parts: impl IntoIterator<Item = (Interval, u64, u64)>) -> Self {
        let (mut density, mut slopes) = (Self::default(), Vec::new());
        let (mut all_rows, mut all_bytes) = (0.0, 0.0);
        for (span, rows, bytes) in parts {
            all_rows += rows as f64;
            all_bytes += bytes as f64;
            if is_open(span.start) {
                density.unlocated += rows as f64;
            } else if !span.is_empty() {
                let slope = rows as f64 / span.length() as f64;
                slopes.extend([(span.start, slope), (span.end, -slope)]);
            }
        }
        slopes.sort_by_key(|(at, _)| *at);
        let mut slope = 0.0_f64;
        for (at, change) in slopes {
            let (since, rows) = density.cumulative.last().copied().unwrap_or((at, 0.0));
            density.cumulative.push((at, rows + slope.max(0.0) * at.saturating_sub(since) as f64));
            slope += change;
        }
        Self { bytes_per_row: all_bytes / f64::max(all_rows, 1.0), ..density }
    }

    /// From the first located row to the last.
    pub fn extent(&self) -> Option<Interval> {
        Some(Interval::new(self.cumulative.first()?.0, self.cumulative.last()?.0))
    }

    fn before(&self, at: Nanos) -> f64 {
        let next = self.cumulative.partition_point(|(point, _)| *point <= at);
        match (next.checked_sub(1).map(|last| self.cumulative[last]), self.cumulative.get(next)) {
            (Some((from, low)), Some(&(to, high))) => {
                low + (high - low) * (at as f64 - from as f64) / (to as f64 - from as f64)
            }
            (Some((_, all)), None) => all,
            (None, _) => 0.0,
        }
    }

    /// The rows in a set, with the unlocated ones spread over `elsewhere`.
    pub fn rows(&self, set: &Intervals, elsewhere: Interval) -> f64 {
        let share = |part: Interval| part.intersect(elsewhere).length() as f64 / elsewhere.length().max(1) as f64;
        set.iter()
            .map(|part| (self.before(part.end) - self.before(part.start)).max(0.0) + self.unlocated * share(part))
            .sum()
    }

    /// The latest instant after which, up to `end`, there are so many located rows.
    pub fn reach_back(&self, end: Nanos, rows: f64) -> Nanos {
        let target = self.before(end) - rows;
        let next = self.cumulative.partition_point(|(_, before)| *before <= target);
        match (next.checked_sub(1).map(|last| self.cumulative[last]), self.cumulative.get(next)) {
            (Some((from, low)), Some(&(to, high))) => {
                from + (to.saturating_sub(from) as f64 * (target - low) / (high - low)) as Nanos
            }
            _ => Nanos::MIN,
        }
    }
}
