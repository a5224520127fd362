//! The source's rows in each bucket. It cuts the work into steps, and tells which buckets were written meanwhile.

use itertools::Itertools;

use super::{Counts, Pair, Session};
use crate::error::Result;
use crate::time::{Interval, Intervals, Nanos};

const MAX_BUCKETS_A_STEP: usize = 20_000;

pub struct Census<'a> {
    pair: &'a Pair,
    session: &'a Session,
    counts: Counts,
    /// From before the first count.
    raw_size: Option<u64>,
}

impl<'a> Census<'a> {
    pub async fn take(pair: &'a Pair, session: &'a Session, range: Interval) -> Result<Self> {
        let raw_size = pair.raw_size(session).await?;
        Ok(Self { pair, session, raw_size, counts: pair.source_counts(session, &range.into()).await? })
    }

    /// Each bucket that has rows, with their number.
    pub fn within<'s>(&'s self, periods: &'s Intervals) -> impl Iterator<Item = (Nanos, u64)> + 's {
        periods.iter().flat_map(|period| self.counts.range(period.start..period.end)).map(|(at, rows)| (*at, *rows))
    }

    pub fn rows(&self, periods: &Intervals) -> u64 {
        self.within(periods).map(|(_, rows)| rows).sum()
    }

    /// The range in consecutive parts, the newest first.
    pub fn steps(&self, range: Interval, rows_a_step: u64) -> Vec<Interval> {
        let (mut steps, mut end, mut rows, mut buckets) = (Vec::new(), range.end, 0, 0);
        for (&start, &more) in self.counts.range(range.start..range.end.max(range.start)).rev() {
            if rows > 0 && (rows + more > rows_a_step || buckets == MAX_BUCKETS_A_STEP) {
                let cut = self.pair.rollup.grain().bucket(start).end;
                steps.push(Interval::new(cut, end));
                (end, rows, buckets) = (cut, 0, 0);
            }
            (rows, buckets) = (rows + more, buckets + 1);
        }
        steps.push(Interval::new(range.start, end));
        steps
    }

    /// Counts again, and gives the buckets that have changed.
    pub async fn recount(&mut self, periods: &Intervals) -> Result<Intervals> {
        if periods.is_empty()
            || self.raw_size.is_some() && self.pair.raw_size(self.session).await? == self.raw_size
            || self.pair.source_total(self.session, periods).await? == self.rows(periods)
        {
            return Ok(Intervals::default());
        }
        let before: Counts = self.within(periods).collect();
        let after = self.pair.source_counts(self.session, periods).await?;
        let changed = self.pair.unequal(&before, &after);
        self.counts.retain(|start, _| !before.contains_key(start));
        self.counts.extend(after);
        Ok(changed)
    }

    /// Joins neighbouring parts of a set across buckets in which neither table has rows, which shortens the SQL.
    pub fn bridged(&self, set: &Intervals, held: &Counts) -> Intervals {
        let gaps = set.iter().tuple_windows().map(|(before, after)| Interval::new(before.end, after.start));
        let is_idle =
            |gap: &Interval| [&self.counts, held].iter().all(|own| own.range(gap.start..gap.end).next().is_none());
        gaps.filter(is_idle).chain(set.iter()).collect()
    }
}
