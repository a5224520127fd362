//! The range and interval of a request, and the variables that Grafana derives from them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::error::{Error, Result};

/// Times are epoch milliseconds, and both ends belong to the range.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Window {
    pub from_ms: i64,
    pub to_ms: i64,
    /// Zero where the caller has none.
    pub interval_ms: i64,
}

impl Window {
    pub(super) fn length_ms(&self) -> i64 {
        self.to_ms.saturating_sub(self.from_ms).max(0)
    }

    pub(super) fn interval_seconds(&self) -> i64 {
        (self.interval_ms / 1000).max(1)
    }

    /// The value of one of Grafana's time variables. Alert rules do not pass through a browser that would know them.
    pub(super) fn variable(&self, name: &str, format: Option<&str>, zone: Option<&str>) -> Option<Result<String>> {
        Some(Ok(match name {
            "__from" => return Some(instant(self.from_ms, format, zone)),
            "__to" => return Some(instant(self.to_ms, format, zone)),
            "__interval" => duration(self.interval_ms),
            "__interval_ms" => self.interval_ms.max(1).to_string(),
            "__interval_s" => self.interval_seconds().to_string(),
            "__rate_interval" => duration(self.interval_ms.saturating_add(15_000).max(60_000)),
            "__range" => format!("{}s", self.length_seconds()),
            "__range_s" => self.length_seconds().to_string(),
            "__range_ms" => self.length_ms().to_string(),
            _ => return None,
        }))
    }

    fn length_seconds(&self) -> i64 {
        self.length_ms().saturating_add(500) / 1000
    }
}

/// Grafana writes an interval in its largest unit, and drops the rest.
fn duration(ms: i64) -> String {
    let units = [(31_536_000_000, "y"), (86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let (size, unit) = units.into_iter().find(|&(size, _)| ms >= size).unwrap_or((1, "ms"));
    format!("{}{unit}", ms.max(1) / size)
}

pub(super) fn timestamp(ms: i64) -> Result<Timestamp> {
    Timestamp::from_millisecond(ms)
        .map_err(|_| Error::input(format!("The time {ms} is outside the years -9999 to 9999.")))
}

pub(super) fn time_zone(name: &str) -> Result<TimeZone> {
    TimeZone::get(name).map_err(|_| Error::input(format!("The time zone \"{name}\" is not known.")))
}

fn instant(ms: i64, format: Option<&str>, zone: Option<&str>) -> Result<String> {
    let Some(style) = format.and_then(|format| format.strip_prefix("date")) else {
        return Ok(ms.to_string());
    };
    match style.strip_prefix(':').unwrap_or(style) {
        "" | "iso" => Ok(format!("{:.3}", timestamp(ms)?)),
        "seconds" | "X" => Ok(ms.div_euclid(1000).to_string()),
        "ms" | "x" => Ok(ms.to_string()),
        pattern => {
            let zone = zone.map_or(Ok(TimeZone::UTC), time_zone)?;
            jiff::fmt::strtime::format(strftime_pattern(pattern)?, &timestamp(ms)?.to_zoned_datetime(zone))
                .map_err(|error| Error::input(format!("The date format {pattern} cannot be written: {error}.")))
        }
    }
}

/// Translates a Moment.js pattern, which is what Grafana takes.
fn strftime_pattern(pattern: &str) -> Result<String> {
    #[rustfmt::skip]
    const FIELDS: [(&str, &str); 24] = [
        ("YYYY", "%Y"), ("YY", "%y"), ("MMMM", "%B"), ("MMM", "%b"), ("MM", "%m"), ("M", "%-m"), ("DDDD", "%j"),
        ("DD", "%d"), ("D", "%-d"), ("dddd", "%A"), ("ddd", "%a"), ("HH", "%H"), ("H", "%-H"), ("hh", "%I"),
        ("mm", "%M"), ("m", "%-M"), ("ss", "%S"), ("s", "%-S"), ("SSS", "%3f"), ("A", "%p"), ("ZZ", "%z"),
        ("Z", "%:z"), ("T", "T"), ("%", "%%"),
    ];
    let (mut translated, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        if let Some((field, directive)) = FIELDS.iter().find(|(field, _)| rest.starts_with(field)) {
            translated.push_str(directive);
            rest = &rest[field.len()..];
        } else if first == '[' {
            let (literal, after) = rest[1..].split_once(']').unwrap_or((&rest[1..], ""));
            translated.push_str(&literal.replace('%', "%%"));
            rest = after;
        } else if first.is_ascii_alphabetic() {
            return Err(Error::input(format!(
                "The date format {pattern} has a field, {first}, that is not supported."
            )));
        } else {
            translated.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(translated)
}
