use std::fmt;

use super::{Nanos, SECOND, is_open, timestamp};

/// From `start` up to, and without, `end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Interval {
    pub start: Nanos,
    pub end: Nanos,
}

impl Interval {
    pub const ALL: Self = Self::new(Nanos::MIN, Nanos::MAX);
    /// Where every time type of ClickHouse has values, less a margin for wide buckets.
    pub const SUPPORTED: Self = Self::new(32_000_000 * SECOND, 4_200_000_000 * SECOND);

    pub const fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end }
    }

    pub const fn from(start: Nanos) -> Self {
        Self::new(start, Nanos::MAX)
    }

    pub const fn until(end: Nanos) -> Self {
        Self::new(Nanos::MIN, end)
    }

    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn length(self) -> Nanos {
        self.end.saturating_sub(self.start).max(0)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self::new(self.start.max(other.start), self.end.min(other.end))
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.intersect(other).is_empty()
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |at, open: &str| if is_open(at) { open.to_owned() } else { timestamp(at).to_string() };
        write!(f, "{} to {}", show(self.start, "the beginning"), show(self.end, "the end"))
    }
}

/// A set of instants, as ascending intervals that neither touch nor are empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Intervals(Vec<Interval>);

impl Intervals {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Interval> + '_ {
        self.0.iter().copied()
    }

    pub fn hull(&self) -> Option<Interval> {
        Some(self.0.first()?.hull(*self.0.last()?))
    }

    pub fn union(&self, other: &Self) -> Self {
        self.iter().chain(other.iter()).collect()
    }

    pub fn intersect(&self, other: &Self) -> Self {
        let (mut common, mut mine, mut theirs) = (Vec::new(), 0, 0);
        while let (Some(a), Some(b)) = (self.0.get(mine), other.0.get(theirs)) {
            if a.overlaps(*b) {
                common.push(a.intersect(*b));
            }
            if a.end <= b.end { mine += 1 } else { theirs += 1 }
        }
        Self(common)
    }

    pub fn within(&self, interval: Interval) -> Self {
        self.intersect(&interval.into())
    }

    pub fn without(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        let starts = std::iter::once(Nanos::MIN).chain(other.iter().map(|interval| interval.end));
        let ends = other.iter().map(|interval| interval.start).chain([Nanos::MAX]);
        self.intersect(&starts.zip(ends).map(|(start, end)| Interval::new(start, end)).collect())
    }

    pub fn overlaps(&self, interval: Interval) -> bool {
        let first = self.0.partition_point(|own| own.end <= interval.start);
        self.0.get(first).is_some_and(|own| own.overlaps(interval))
    }
}

impl FromIterator<Interval> for Intervals {
    fn from_iter<I: IntoIterator<Item = Interval>>(intervals: I) -> Self {
        let mut intervals: Vec<Interval> = intervals.into_iter().filter(|interval| !interval.is_empty()).collect();
        intervals.sort();
        intervals.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(intervals)
    }
}

impl From<Interval> for Intervals {
    fn from(interval: Interval) -> Self {
        [interval].into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn set_operations_agree_with_bit_masks() {
        let mut rng = StdRng::seed_from_u64(1);
        let mask = |set: &Intervals| set.iter().flat_map(|i| i.start..i.end).fold(0u64, |mask, bit| mask | 1 << bit);
        for _ in 0..2000 {
            let mut draw = || -> Intervals {
                (0..4).map(|_| Interval::new(rng.random_range(0..40), rng.random_range(0..40))).collect()
            };
            let (a, b) = (draw(), draw());
            assert_eq!(mask(&a.union(&b)), mask(&a) | mask(&b));
            assert_eq!(mask(&a.intersect(&b)), mask(&a) & mask(&b));
            assert_eq!(mask(&a.without(&b)), mask(&a) & !mask(&b));
            assert_eq!(a.without(&b).union(&a.intersect(&b)), a);
        }
    }
}
