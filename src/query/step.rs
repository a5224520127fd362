//! The length of a time bucket: read from text, or chosen to fit a rollup.

use super::window::{Window, time_zone};
use crate::error::{Error, Result};
use crate::sql::quote;

const DAY: i64 = 86_400;
/// Snapping never leaves a series with fewer points than this.
const MIN_POINTS: i64 = 24;
/// The most points that an automatic step gives, and how many it aims at when there is no interval.
const MAX_POINTS: i64 = 50_000;
const DEFAULT_POINTS: i64 = 1000;
/// Steps that read well on an axis, in seconds.
const ROUND: [i64; 20] =
    [1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10800, 21600, 43200, DAY];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Counted from the epoch, whatever the zone.
    Seconds(i64),
    /// So many days, weeks, months or years of the calendar.
    Calendar(i64, &'static str),
}

impl Step {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let bare = text.trim_matches(['\'', '"', ' ']);
        let calendar =
            [('d', "day"), ('w', "week"), ('M', "month"), ('y', "year")].into_iter().find_map(|(mark, unit)| {
                Some(Self::Calendar(bare.strip_suffix(mark)?.parse().ok().filter(|&count| count > 0)?, unit))
            });
        calendar.map_or_else(|| parse_seconds(text).map(Self::Seconds), Ok)
    }

    pub(super) fn automatic(ms: i64) -> Self {
        match (ms / 1000).max(1) {
            seconds if seconds < DAY => Self::Seconds(seconds),
            seconds if seconds % (7 * DAY) == 0 => Self::Calendar(seconds / (7 * DAY), "week"),
            seconds => Self::Calendar(round_up(seconds, DAY) / DAY, "day"),
        }
    }

    pub(super) fn of_time(self, column: &str, zone: Option<&str>) -> Result<String> {
        let zone = || match zone {
            Some(name) => time_zone(name).map(|zone| format!(", {}", quote::string(zone.iana_name().unwrap_or(name)))),
            None => Ok(String::new()),
        };
        Ok(match self {
            Self::Seconds(count) => format!("toStartOfInterval(toDateTime({column}), INTERVAL {count} second)"),
            Self::Calendar(1, "day") => format!("toStartOfDay({column}{})", zone()?),
            Self::Calendar(count, unit) => format!("toStartOfInterval({column}, INTERVAL {count} {unit}{})", zone()?),
        })
    }

    pub(super) fn of_date(self, column: &str) -> String {
        match self {
            Self::Seconds(count) => Self::Calendar(round_up(count, DAY) / DAY, "day").of_date(column),
            Self::Calendar(1, "day") => column.to_owned(),
            Self::Calendar(count, "day") => format!("toDate(toStartOfInterval({column}, INTERVAL {count} day))"),
            Self::Calendar(count, unit) => format!("toStartOfInterval({column}, INTERVAL {count} {unit})"),
        }
    }
}

/// A fixed length such as `5m`, `1h30m` or `1.5h`, rounded to whole seconds.
pub(super) fn parse_seconds(text: &str) -> Result<i64> {
    let bare = text.trim_matches(['\'', '"', ' ']);
    let span = bare.parse::<jiff::Span>().ok();
    let length = span.and_then(|span| {
        let years = f64::from(span.get_years()) * 365.0 * DAY as f64;
        Some(years + span.years(0).total((jiff::Unit::Second, jiff::SpanRelativeTo::days_are_24_hours())).ok()?)
    });
    length.map(|seconds| seconds.round() as i64).filter(|&seconds| seconds > 0).ok_or_else(|| {
        Error::input(format!("\"{bare}\" is not a step of a second or more. Write one like 30s, 5m, 1h or 1d."))
    })
}

/// The length of an automatic step before it meets any rollup.
pub(super) fn unsnapped_ms(window: Window) -> i64 {
    let least = window.length_ms() / 1000 / if window.interval_ms > 0 { MAX_POINTS } else { DEFAULT_POINTS };
    if window.interval_seconds() >= least { window.interval_seconds() * 1000 } else { multiple_of(1, least) * 1000 }
}

/// The least interval from `interval_ms` up that one of the grains divides, if it leaves enough points.
pub(super) fn snap(interval_ms: i64, window: Window, grains: &[i64]) -> i64 {
    let seconds = round_up(interval_ms.max(1), 1000) / 1000;
    let fit = |&grain: &i64| if seconds % grain == 0 { seconds } else { multiple_of(grain, seconds) };
    let snapped = grains.iter().filter(|&&grain| grain > 0).map(fit).min().map(|step| step.saturating_mul(1000));
    snapped
        .filter(|&step| window.length_ms() / step + i64::from(window.length_ms() % step > 0) >= MIN_POINTS)
        .unwrap_or(interval_ms)
}

fn multiple_of(grain: i64, least: i64) -> i64 {
    let round = ROUND.into_iter().find(|step| *step >= least && step % grain == 0);
    round.unwrap_or_else(|| round_up(least, if DAY % grain == 0 { DAY } else { grain }))
}

fn round_up(value: i64, unit: i64) -> i64 {
    value.saturating_add(unit - 1) / unit * unit
}
