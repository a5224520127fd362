//! Times and intervals as Grafana writes them.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime, civil};

use crate::error::{Error, Result};

const SECOND: i64 = 1000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// Grafana's steps from a second up, in milliseconds.
#[rustfmt::skip]
const STEPS: [i64; 22] = [
    SECOND, 2 * SECOND, 5 * SECOND, 10 * SECOND, 15 * SECOND, 20 * SECOND, 30 * SECOND, MINUTE, 2 * MINUTE, 5 * MINUTE,
    10 * MINUTE, 15 * MINUTE, 20 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 7 * DAY,
    30 * DAY,
];

/// Reads `now-7d`, `now-1M/M`, epoch milliseconds, a date, or a time with or without an offset. At the end of a
/// range, `/d` means the day's last moment.
pub fn instant(text: &str, now: &ZonedDateTime, is_end: bool) -> Result<Timestamp> {
    let text = text.trim();
    let parsed = match text.strip_prefix("now") {
        Some(terms) => relative(&terms.replace(' ', ""), now.clone(), is_end),
        None if text.len() > 10 && text.bytes().all(|byte| byte.is_ascii_digit()) => {
            text.parse().ok().and_then(|ms| Timestamp::from_millisecond(ms).ok())
        }
        None => text.parse().ok().or_else(|| now.time_zone().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok()),
    };
    parsed.ok_or_else(|| {
        Error::input(format!("\"{text}\" is not a time such as now-7d, 2026-03-01 or 2026-03-01T10:30:00Z."))
    })
}

fn relative(mut terms: &str, mut at: ZonedDateTime, is_end: bool) -> Option<Timestamp> {
    while !terms.is_empty() {
        let (sign, rest) = terms.split_at_checked(1)?;
        let (count, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, rest) = rest.split_at_checked(1)?;
        let count = if count.is_empty() { 1 } else { count.parse().ok()? };
        at = match sign {
            "+" => at.checked_add(span(count, unit)?).ok()?,
            "-" => at.checked_sub(span(count, unit)?).ok()?,
            "/" if is_end => start_of(&at, unit)?.checked_add(span(1, unit)?).ok()? - Span::new().milliseconds(1),
            "/" => start_of(&at, unit)?,
            _ => return None,
        };
        terms = rest;
    }
    Some(at.timestamp())
}

fn span(count: i64, unit: &str) -> Option<Span> {
    let span = Span::new();
    let span = match unit {
        "s" => span.try_seconds(count),
        "m" => span.try_minutes(count),
        "h" => span.try_hours(count),
        "d" => span.try_days(count),
        "w" => span.try_weeks(count),
        "M" => span.try_months(count),
        "Q" => span.try_months(count.checked_mul(3)?),
        "y" => span.try_years(count),
        _ => return None,
    };
    span.ok()
}

fn start_of(at: &ZonedDateTime, unit: &str) -> Option<ZonedDateTime> {
    let (date, time) = (at.date(), |minute, second| at.date().at(at.hour(), minute, second, 0));
    let start = match unit {
        "s" => time(at.minute(), at.second()),
        "m" => time(at.minute(), 0),
        "h" => time(0, 0),
        "d" => date.into(),
        "w" => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok()?.into(),
        "M" => date.first_of_month().into(),
        "Q" => civil::date(date.year(), (date.month() - 1) / 3 * 3 + 1, 1).into(),
        "y" => date.first_of_year().into(),
        _ => return None,
    };
    start.to_zoned_datetime(at.time_zone().clone()).ok()
}

/// The clock of a dashboard with this `timezone` setting. A browser's zone is not known here, so it is UTC.
pub fn now_in(zone: &str) -> ZonedDateTime {
    Timestamp::now().to_zoned_datetime(TimeZone::get(zone).unwrap_or(TimeZone::UTC))
}

/// A length such as `5m` or `>10s`, in milliseconds.
pub fn length_ms(text: &str) -> Option<i64> {
    let text = text.trim_matches(['>', '<', ' ']);
    let (count, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let units = [
        ("ms", 1),
        ("", SECOND),
        ("s", SECOND),
        ("m", MINUTE),
        ("h", HOUR),
        ("d", DAY),
        ("w", 7 * DAY),
        ("M", 30 * DAY),
        ("y", 365 * DAY),
    ];
    let (_, size) = units.into_iter().find(|(name, _)| *name == unit)?;
    Some((count.parse::<f64>().ok()? * size as f64) as i64).filter(|length| *length > 0)
}

/// The step that Grafana gives a panel: the round one nearest to the range divided by the points.
pub fn step_ms(range_ms: i64, points: i64) -> i64 {
    let exact = range_ms / points.max(1);
    // Days and weeks last until the next step, not until halfway.
    let reaches = |pair: &&[i64]| {
        exact
            < if pair[0] >= DAY {
                pair[1].min(21 * DAY)
            } else if pair[1] == DAY {
                DAY
            } else {
                (pair[0] + pair[1]) / 2
            }
    };
    STEPS.windows(2).find(reaches).map_or(30 * DAY, |pair| pair[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_grafana_and_people_write_them() {
        let now: ZonedDateTime = "2026-03-18T10:30:15[Europe/Berlin]".parse().unwrap();
        for (text, is_end, expected) in [
            ("now-7d", false, "2026-03-11T09:30:15Z"),
            ("now - 1M/M", false, "2026-01-31T23:00:00Z"),
            ("now/d", true, "2026-03-18T22:59:59.999Z"),
            ("2026-03-01", false, "2026-02-28T23:00:00Z"),
            ("2026-03-01 10:30", false, "2026-03-01T09:30:00Z"),
            ("2026-03-01T10:30:00.000Z", false, "2026-03-01T10:30:00Z"),
            ("1772361000000", false, "2026-03-01T10:30:00Z"),
        ] {
            assert_eq!(instant(text, &now, is_end).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "now-", "now-7", "now-7é", "now-99999999999y", "01/02/2026", "1772361000"] {
            assert!(instant(text, &now, false).is_err(), "{text}");
        }
    }

    #[test]
    fn steps_are_rounded_as_in_grafana() {
        let steps = [(DAY, 1000), (7 * DAY, 1000), (30 * DAY, 1000), (7 * DAY, 25), (90 * DAY, 25), (365 * DAY, 25)];
        assert_eq!(
            steps.map(|(range, points)| step_ms(range, points)),
            [MINUTE, 10 * MINUTE, 30 * MINUTE, 6 * HOUR, DAY, 7 * DAY]
        );
    }
}
