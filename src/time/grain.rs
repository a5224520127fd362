//! Ways of cutting time into buckets, and which of them nest.

use std::fmt;

use jiff::civil::Date;

use super::zone::Transition;
use super::{DAY, HOUR, Interval, Intervals, MILLISECOND, MINUTE, Nanos, SECOND, Zone, is_open};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Grain {
    /// A bucket starts whenever the zone's clocks show `origin` plus a multiple of `length`, counted from 1970.
    Periodic { length: Nanos, origin: Nanos, zone: Zone },
    /// So many months, counted from a January.
    Months { count: i32, zone: Zone },
}

impl Grain {
    /// Multiples of `length` since the epoch, whatever clocks show.
    pub fn fixed(length: Nanos) -> Self {
        Self::local(length, &Zone::UTC)
    }

    pub fn local(length: Nanos, zone: &Zone) -> Self {
        Self::Periodic { length, origin: 0, zone: zone.clone() }
    }

    pub fn weeks(count: i64, from_monday: bool, zone: &Zone) -> Self {
        // 1970 began on a Thursday.
        Self::Periodic { length: count * 7 * DAY, origin: if from_monday { 4 } else { 3 } * DAY, zone: zone.clone() }
    }

    pub fn months(count: i32, zone: &Zone) -> Self {
        Self::Months { count, zone: zone.clone() }
    }

    pub fn zone(&self) -> &Zone {
        match self {
            Self::Periodic { zone, .. } | Self::Months { zone, .. } => zone,
        }
    }

    /// The usual length of a bucket.
    pub fn length(&self) -> Nanos {
        match self {
            Self::Periodic { length, .. } => *length,
            Self::Months { count, .. } => Nanos::from(*count) * 30 * DAY,
        }
    }

    pub fn is_whole_days(&self) -> bool {
        self.length() % DAY == 0
    }

    /// The start of the bucket that is `ahead` buckets after the one around `at`.
    fn boundary(&self, at: Nanos, ahead: i32) -> Nanos {
        match self {
            _ if is_open(at) => at,
            Self::Periodic { length, origin, zone } => {
                let local = i128::from(at) + i128::from(zone.offset(at));
                let step = i128::from(*length) * i128::from(ahead)
                    - (local - i128::from(*origin)).rem_euclid((*length).into());
                let clamp = |at: i128| at.clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos;
                if self.is_whole_days() && *zone != Zone::UTC {
                    zone.start_of(Zone::UTC.wall_clock(clamp(local + step)).date())
                } else {
                    clamp(i128::from(at) + step)
                }
            }
            Self::Months { count, zone } => {
                let date = zone.wall_clock(at).date();
                let month = ((i32::from(date.year()) * 12 + i32::from(date.month()) - 1) / count + ahead) * count;
                Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).map_or(Nanos::MAX, |date| zone.start_of(date))
            }
        }
    }

    pub fn floor(&self, at: Nanos) -> Nanos {
        self.boundary(at, 0)
    }

    pub fn ceil(&self, at: Nanos) -> Nanos {
        if self.floor(at) == at { at } else { self.boundary(at, 1) }
    }

    /// The bucket around an instant.
    pub fn bucket(&self, at: Nanos) -> Interval {
        Interval::new(self.floor(at), self.boundary(at, 1))
    }

    /// The whole buckets inside a set.
    pub fn inside(&self, set: &Intervals) -> Intervals {
        set.iter().map(|interval| Interval::new(self.ceil(interval.start), self.floor(interval.end))).collect()
    }

    /// The buckets that a set touches.
    pub fn around(&self, set: &Intervals) -> Intervals {
        set.iter().map(|interval| Interval::new(self.floor(interval.start), self.ceil(interval.end))).collect()
    }

    /// Whether a change of clocks upsets the buckets, as an hour's shift does those of four hours.
    fn is_upset_by(&self, change: Transition) -> bool {
        let (length, zone) = (self.length(), self.zone());
        if self.is_whole_days() {
            return zone.wall_clock(change.at).date() < zone.wall_clock(change.at - SECOND).date();
        }
        length > HOUR || (change.after - change.before) % length != 0 || self.floor(change.at) != change.at
    }

    /// The days around each change of clocks that upsets the buckets. ClickHouse cuts those days in ways of its own,
    /// so nothing is assumed of them.
    pub fn irregular(&self, range: Interval) -> Intervals {
        let range = Interval::new(range.start.saturating_sub(2 * DAY), range.end.saturating_add(2 * DAY));
        let odd = self.zone().transitions(range).filter(|change| self.is_upset_by(*change));
        odd.map(|change| Interval::new(change.at - 26 * HOUR, change.at + 26 * HOUR)).collect()
    }

    /// Whether, in the range and outside irregular days, each of these buckets lies inside one of `coarse`.
    pub fn nests_in(&self, coarse: &Self, range: Interval) -> bool {
        match (self, coarse) {
            (Self::Months { count, zone }, Self::Months { count: outer, zone: other }) => {
                zone == other && outer % count == 0
            }
            (Self::Months { .. }, Self::Periodic { .. }) => false,
            (Self::Periodic { .. }, Self::Months { zone, .. }) => self.nests_in(&Self::local(DAY, zone), range),
            (Self::Periodic { length, origin, zone }, Self::Periodic { length: outer, origin: start, zone: other }) => {
                let in_phase = |own: Nanos, theirs: Nanos| (start - theirs - origin + own) % length == 0;
                if outer % length != 0 {
                    return false;
                }
                if zone == other && coarse.is_whole_days() {
                    return in_phase(0, 0);
                }
                let phases_agree = if zone == other {
                    in_phase(0, 0)
                } else {
                    let theirs = other.offsets(range);
                    zone.offsets(range).into_iter().all(|own| theirs.iter().all(|&theirs| in_phase(own, theirs)))
                };
                phases_agree
                    && other
                        .transitions(range)
                        .all(|change| self.floor(change.at) == change.at || zone == other && self.is_upset_by(change))
            }
        }
    }

    /// Whether the buckets nest under the rules that their zones have had in this century.
    pub fn always_nests_in(&self, coarse: &Self) -> bool {
        let [year_2000, year_2023, year_2025] = [946_684_800, 1_672_531_200, 1_735_689_600].map(|at| at * SECOND);
        // Zones have moved against each other, but only by quarters of an hour. Two years show all else.
        let drifts = self.zone() != coarse.zone() && self.length() > 15 * MINUTE;
        self.nests_in(coarse, Interval::new(if drifts { year_2000 } else { year_2023 }, year_2025))
    }
}

impl fmt::Display for Grain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, unit) = match self {
            Self::Months { count, .. } => (Nanos::from(*count), "month"),
            Self::Periodic { length, origin, .. } => {
                let week = if *origin == 0 { Nanos::MAX } else { 7 * DAY };
                let units = [(week, "week"), (DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")];
                let mut units = units.into_iter().chain([(MILLISECOND, "millisecond"), (1000, "microsecond")]);
                let (size, unit) = units.find(|(size, _)| length % size == 0).unwrap_or((1, "nanosecond"));
                (length / size, unit)
            }
        };
        write!(f, "{count} {unit}{}", if count == 1 { "" } else { "s" })?;
        if *self.zone() == Zone::UTC { Ok(()) } else { write!(f, " in {}", self.zone().name()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::nanos;

    fn at(text: &str) -> Nanos {
        nanos(text.parse().unwrap())
    }

    #[test]
    fn the_day_on_which_clocks_go_back_has_25_hours() {
        let days = Grain::local(DAY, &Zone::named("Europe/Berlin").unwrap());
        let day = days.bucket(at("2025-10-26T12:00:00Z"));
        assert_eq!(day, Interval::new(at("2025-10-25T22:00:00Z"), at("2025-10-26T23:00:00Z")));
    }

    #[test]
    fn buckets_nest_by_the_calendar() {
        let zone = |name| Zone::named(name).unwrap();
        let (berlin, kolkata, london) = (zone("Europe/Berlin"), zone("Asia/Kolkata"), zone("Europe/London"));
        assert!(Grain::fixed(HOUR).always_nests_in(&Grain::local(DAY, &berlin)));
        assert!(!Grain::fixed(HOUR).always_nests_in(&Grain::local(DAY, &kolkata)));
        assert!(Grain::fixed(30 * MINUTE).always_nests_in(&Grain::months(1, &kolkata)));
        assert!(!Grain::local(DAY, &berlin).always_nests_in(&Grain::fixed(DAY)));
        assert!(!Grain::weeks(1, true, &berlin).always_nests_in(&Grain::months(1, &berlin)));
        assert!(!Grain::weeks(1, true, &berlin).always_nests_in(&Grain::weeks(1, false, &berlin)));
        assert!(!Grain::fixed(10 * MINUTE).always_nests_in(&Grain::fixed(15 * MINUTE)));

        let winter = Interval::new(at("2025-01-01T00:00:00Z"), at("2025-02-01T00:00:00Z"));
        assert!(Grain::fixed(DAY).nests_in(&Grain::local(DAY, &london), winter));
        assert!(!Grain::fixed(DAY).always_nests_in(&Grain::local(DAY, &london)));
    }
}
