use std::hash::{Hash, Hasher};

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::{Interval, Nanos, SECOND, nanos, timestamp};

#[derive(Debug, Clone)]
pub struct Zone(TimeZone);

/// A change of a zone's offset from UTC.
#[derive(Debug, Clone, Copy)]
pub(super) struct Transition {
    pub(super) at: Nanos,
    pub(super) before: Nanos,
    pub(super) after: Nanos,
}

impl Zone {
    pub const UTC: Self = Self(TimeZone::UTC);

    pub fn named(name: &str) -> Option<Self> {
        match name {
            "UTC" | "Etc/UTC" => Some(Self::UTC),
            _ => TimeZone::get(name).ok().filter(|zone| zone.iana_name().is_some()).map(Self),
        }
    }

    pub fn name(&self) -> &str {
        self.0.iana_name().unwrap_or("UTC")
    }

    pub fn offset(&self, at: Nanos) -> Nanos {
        Nanos::from(self.0.to_offset(timestamp(at)).seconds()) * SECOND
    }

    pub fn wall_clock(&self, at: Nanos) -> DateTime {
        self.0.to_datetime(timestamp(at))
    }

    /// The first instant of a day, which is not midnight where that was skipped. Where clocks went back from just
    /// after midnight into the day before, it is the second midnight.
    pub fn start_of(&self, date: Date) -> Nanos {
        let midnight = self.0.to_ambiguous_timestamp(date.into());
        let [first, last] = [midnight.compatible(), midnight.later()].map(|at| at.map_or(Nanos::MAX, nanos));
        if first != last && self.wall_clock(last - SECOND).date() < date { last } else { first }
    }

    /// The instant at which clocks show this, unless they skip it or show it twice.
    pub fn instant(&self, wall_clock: DateTime) -> Option<Nanos> {
        self.0.to_ambiguous_timestamp(wall_clock).unambiguous().ok().map(nanos)
    }

    pub(super) fn transitions(&self, range: Interval) -> impl Iterator<Item = Transition> + '_ {
        let range = range.intersect(Interval::SUPPORTED);
        let instants = self.0.following(timestamp(range.start - SECOND)).map(|change| nanos(change.timestamp()));
        let instants = instants.take_while(move |&at| at <= range.end);
        instants.map(|at| Transition { at, before: self.offset(at - SECOND), after: self.offset(at) })
    }

    /// Each offset that the zone has in the range.
    pub(super) fn offsets(&self, range: Interval) -> Vec<Nanos> {
        let first = self.offset(range.start.max(Interval::SUPPORTED.start));
        let mut offsets: Vec<Nanos> = self.transitions(range).map(|change| change.after).chain([first]).collect();
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Zone {}

impl Hash for Zone {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
