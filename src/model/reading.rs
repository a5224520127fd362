//! What an expression reads of a time: `toYYYYMM(toStartOfHour(ts))` reads the month.

use super::Axis;
use crate::sql::{Expr, time_unit};
use crate::time::{DAY, Grain, HOUR, MILLISECOND, MINUTE, Nanos, SECOND, Zone};

/// An expression that keeps its value throughout each bucket of `grain`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reading {
    pub grain: Grain,
    pub form: Form,
}

/// How the value gives the start of its bucket.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Form {
    DateTime(Zone),
    DateTime64(Zone),
    /// The day, as it is in that zone.
    Date(Zone),
    /// The day as YYYYMMDD.
    Digits(Zone),
    /// So many of this unit since the epoch.
    Integer(Nanos),
    /// The same, with a fraction.
    Float(Nanos),
    /// It does not: the hour of the day, a name of a month.
    Other,
}

/// What one function does to a time. Without a grain it only changes the form.
pub(super) type Step = (Option<Grain>, Form);

/// How far a time is shifted and, if that is in days, by which zone's calendar.
type Distance = (Nanos, Option<Zone>);

impl Reading {
    /// `None` unless all of `expr` is understood, from the column outwards.
    pub fn of(expr: &Expr, axis: &Axis, server: &Zone) -> Option<Self> {
        let (reading, shifted) = Self::after_shift(expr, axis, server)?;
        let Some((distance, by_calendar)) = shifted else { return Some(reading) };
        // A shift keeps together the buckets that divide it. One by days is longer or shorter across a change of clocks.
        let clocks = by_calendar.filter(|zone| *zone != Zone::UTC).map(|zone| Grain::local(HOUR, &zone));
        let fits = |grain: &Grain| {
            distance % grain.length() == 0
                && clocks.iter().chain([&reading.grain]).all(|own| grain.always_nests_in(own))
        };
        let grain =
            [DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 5 * MINUTE, MINUTE].map(Grain::fixed).into_iter().find(fits)?;
        Some(Self { grain, form: Form::Other })
    }

    /// The reading of the time as it is once shifted.
    fn after_shift(expr: &Expr, axis: &Axis, server: &Zone) -> Option<(Self, Option<Distance>)> {
        if expr.as_column() == Some(&axis.column) {
            return Some((axis.reading.clone(), None));
        }
        if let Some(shift) = Shift::of(expr) {
            let (inner, None) = Self::after_shift(shift.time, axis, server)? else { return None };
            let (Form::DateTime(zone) | Form::DateTime64(zone)) = &inner.form else { return None };
            let lengths = [("Second", SECOND), ("Minute", MINUTE), ("Hour", HOUR), ("Day", DAY), ("Week", 7 * DAY)];
            let (_, length) = lengths.into_iter().find(|(unit, _)| *unit == shift.unit)?;
            let distance = shift.count.as_integer()?.checked_mul(length)?;
            let by_calendar = (length >= DAY).then(|| zone.clone());
            return (inner.grain.length() <= SECOND).then_some((inner, Some((distance, by_calendar))));
        }
        let (function, time, rest) = operands(expr)?;
        let (inner, shifted) = Self::after_shift(time, axis, server)?;
        let (grain, form) = step(function, &inner.form, &rest, server)?;
        let grain = match grain {
            Some(grain) if inner.grain.always_nests_in(&grain) => grain,
            Some(grain) if !grain.always_nests_in(&inner.grain) => return None,
            _ => inner.grain,
        };
        Some((Self { grain, form }, shifted))
    }
}

/// `time + INTERVAL count unit`, `subtractDays(time, count)` and their like.
pub(super) struct Shift<'a> {
    pub(super) time: &'a Expr,
    pub(super) sign: i64,
    pub(super) count: &'a Expr,
    pub(super) unit: &'a str,
}

impl<'a> Shift<'a> {
    pub(super) fn of(expr: &'a Expr) -> Option<Self> {
        let (function, [time, amount]) = expr.as_call()? else { return None };
        let (count, unit) = match (function, amount.as_call()) {
            ("plus" | "minus", Some((name, [count]))) => (count, name.strip_prefix("toInterval")?),
            _ => (amount, time_unit(function.strip_prefix("add").or_else(|| function.strip_prefix("subtract"))?)?),
        };
        Some(Self { time, sign: if function == "plus" || function.starts_with("add") { 1 } else { -1 }, count, unit })
    }
}

/// The function, its time argument, and its other arguments.
pub(super) fn operands(expr: &Expr) -> Option<(&str, &Expr, Vec<&Expr>)> {
    let (function, args) = expr.as_call()?;
    let position = match (function, args) {
        ("minus", [time, rest]) => {
            return match rest.as_call()? {
                ("modulo", [same, length]) if same == time => Some(("minusModulo", time, vec![length])),
                _ => None,
            };
        }
        ("multiply", [factor, _]) if factor.as_literal().is_some() => 1,
        ("dateTrunc" | "dateName", _) => 1,
        _ => 0,
    };
    let rest = args.iter().enumerate().filter(|(index, _)| *index != position).map(|(_, arg)| arg);
    Some((function, args.get(position)?, rest.collect()))
}

pub(super) fn step(function: &str, form: &Form, args: &[&Expr], server: &Zone) -> Option<Step> {
    let named = args.last().filter(|_| function != "CAST").and_then(|last| Zone::named(&last.as_string()?));
    let args = &args[..args.len() - usize::from(named.is_some())];
    match form {
        Form::Integer(unit) | Form::Float(unit) => {
            let whole = matches!(form, Form::Integer(_));
            of_number(function, *unit, whole, args, named.as_ref().unwrap_or(server))
        }
        Form::DateTime(zone) | Form::DateTime64(zone) => {
            let precise = matches!(form, Form::DateTime64(_));
            let zone = named.as_ref().unwrap_or(zone);
            of_instant(function, precise, args, zone).or_else(|| of_calendar(function, args, zone)).or_else(|| {
                (!precise && matches!(function, "intDiv" | "divide"))
                    .then(|| of_number(function, SECOND, true, args, zone))?
            })
        }
        // A date becomes an instant in the server's zone, whichever zone it was the day of.
        Form::Date(zone) if matches!(function, "toDateTime" | "toStartOfDay") && args.is_empty() => {
            (named.as_ref().unwrap_or(server) == zone).then(|| (None, Form::DateTime(zone.clone())))
        }
        Form::Date(zone) if named.is_none() => match of_calendar(function, args, zone)? {
            (grain, Form::DateTime(_)) => Some((grain, Form::Other)),
            step => Some(step),
        },
        _ => None,
    }
}

fn positive(expr: &Expr) -> Option<i64> {
    expr.as_integer().filter(|&number| number > 0)
}

/// The unit of `toUnixTimestamp64Milli` and its like.
pub(super) fn unit_of_suffix(suffix: &str) -> Option<Nanos> {
    [("Milli", MILLISECOND), ("Micro", 1000), ("Nano", 1)]
        .into_iter()
        .find(|(name, _)| *name == suffix)
        .map(|(_, unit)| unit)
}

fn unit_of_scale(scale: &Expr) -> Option<Nanos> {
    Some(10_i64.pow(9_u32.checked_sub(scale.as_integer()?.try_into().ok()?)?))
}

fn of_number(function: &str, unit: Nanos, whole: bool, args: &[&Expr], zone: &Zone) -> Option<Step> {
    let times = |factor: &Expr| unit.checked_mul(positive(factor)?).filter(|&length| length <= 400 * DAY);
    let floor = |length, form| Some((Some(Grain::fixed(length)), form));
    match (function, args) {
        ("intDiv", [by]) if whole => floor(times(by)?, Form::Integer(times(by)?)),
        ("minusModulo", [by]) if whole => floor(times(by)?, Form::Integer(unit)),
        // A float cannot hold nanoseconds since the epoch.
        ("divide", [by]) if whole && unit >= 1000 => Some((None, Form::Float(times(by)?))),
        ("multiply", [by]) if whole && unit % positive(by)? == 0 => Some((None, Form::Integer(unit / positive(by)?))),
        ("floor" | "toInt64" | "toUInt64", []) => floor(unit, Form::Integer(unit)),
        ("toUInt32" | "toInt32", []) if unit >= SECOND => floor(unit, Form::Integer(unit)),
        ("toDateTime" | "fromUnixTimestamp", []) if unit == SECOND => floor(SECOND, Form::DateTime(zone.clone())),
        ("toDateTime64", [_]) if unit == SECOND && whole => Some((None, Form::DateTime64(zone.clone()))),
        ("toDate", []) if unit == SECOND => of_calendar(function, args, zone),
        (_, []) if unit_of_suffix(function.strip_prefix("fromUnixTimestamp64")?) == Some(unit) => {
            Some((None, Form::DateTime64(zone.clone())))
        }
        _ => None,
    }
}

/// Functions that need the time of day.
fn of_instant(function: &str, precise: bool, args: &[&Expr], zone: &Zone) -> Option<Step> {
    let date_time = Form::DateTime(zone.clone());
    let (grain, form) = match (function, args) {
        ("toTimeZone", []) => return Some((None, if precise { Form::DateTime64(zone.clone()) } else { date_time })),
        ("toDateTime", []) => (Grain::fixed(SECOND), date_time),
        ("toStartOfSecond", []) => (Grain::fixed(SECOND), Form::DateTime64(zone.clone())),
        ("toDateTime64", [scale]) => (Grain::fixed(unit_of_scale(scale)?), Form::DateTime64(zone.clone())),
        ("toUnixTimestamp" | "toUInt32" | "toInt32" | "toUInt64" | "toInt64", []) => {
            (Grain::fixed(SECOND), Form::Integer(SECOND))
        }
        ("toStartOfMinute", []) => (Grain::fixed(MINUTE), date_time),
        ("toStartOfFiveMinutes", []) => (Grain::fixed(5 * MINUTE), date_time),
        ("toStartOfTenMinutes", []) => (Grain::fixed(10 * MINUTE), date_time),
        ("toStartOfFifteenMinutes", []) => (Grain::fixed(15 * MINUTE), date_time),
        ("timeSlot", []) => (Grain::fixed(30 * MINUTE), date_time),
        ("toStartOfHour", []) => (Grain::local(HOUR, zone), date_time),
        ("toStartOfDay", []) => (Grain::local(DAY, zone), date_time),
        ("toMinute" | "toRelativeMinuteNum", []) => (Grain::fixed(MINUTE), Form::Other),
        ("toHour", []) => (Grain::local(HOUR, zone), Form::Other),
        (_, []) => {
            let unit = unit_of_suffix(function.strip_prefix("toUnixTimestamp64")?)?;
            (Grain::fixed(unit), Form::Integer(unit))
        }
        _ => return None,
    };
    Some((Some(grain), form))
}

/// Functions that take a date as well as an instant.
fn of_calendar(function: &str, args: &[&Expr], zone: &Zone) -> Option<Step> {
    let (date, days) = (Form::Date(zone.clone()), Grain::local(DAY, zone));
    let (grain, form) = match (function, args) {
        ("toDate" | "toDate32", []) => (days, date),
        ("CAST", [to]) if matches!(to.as_string()?.as_str(), "Date" | "Date32") => (days, date),
        ("toYYYYMMDD", []) => (days, Form::Digits(zone.clone())),
        ("toMonday", []) => (Grain::weeks(1, true, zone), date),
        ("toStartOfWeek", []) => (Grain::weeks(1, false, zone), date),
        ("toStartOfWeek", [mode]) => (Grain::weeks(1, mode.as_integer()? % 2 == 1, zone), date),
        ("toStartOfMonth", []) => (Grain::months(1, zone), date),
        ("toStartOfQuarter", []) => (Grain::months(3, zone), date),
        ("toStartOfYear", []) => (Grain::months(12, zone), date),
        (
            "toYYYYMM" | "toMonth" | "toQuarter" | "toYear" | "monthName" | "toLastDayOfMonth" | "toRelativeMonthNum",
            [],
        ) => (Grain::months(1, zone), Form::Other),
        ("toISOWeek" | "toISOYear", []) => (Grain::weeks(1, true, zone), Form::Other),
        (
            "toDayOfWeek" | "toDayOfMonth" | "toDayOfYear" | "toWeek" | "toYearWeek" | "toRelativeDayNum"
            | "toLastDayOfWeek",
            [] | [_],
        ) if args.iter().all(|mode| mode.as_integer().is_some()) => (days, Form::Other),
        ("toStartOfInterval" | "tumbleStart", [interval]) => {
            let (name, [count]) = interval.as_call()? else { return None };
            let unit = name.strip_prefix("toInterval")?;
            let count = positive(count).or_else(|| count.as_string()?.parse().ok().filter(|&count| count > 0))?;
            // Versions disagree on how a window of days is aligned.
            (function != "tumbleStart" || matches!(unit, "Second" | "Minute" | "Hour")).then_some(())?;
            start_of_interval(count, unit, zone)?
        }
        ("dateTrunc", [unit]) => start_of_interval(1, time_unit(&unit.as_string()?)?, zone)?,
        ("dateName", [unit]) if matches!(unit.as_string()?.as_str(), "weekday" | "day" | "month" | "year") => {
            (days, Form::Other)
        }
        ("formatDateTime", [format]) => (finest_field(&format.as_string()?, zone)?, Form::Other),
        _ => return None,
    };
    Some((Some(grain), form))
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Seconds and minutes are counted from the epoch, hours from each midnight, and the rest by the calendar. Where
/// buckets do not divide what they restart at, only the instants at which one may start are given.
fn start_of_interval(count: i64, unit: &str, zone: &Zone) -> Option<(Grain, Form)> {
    let (date_time, date) = (Form::DateTime(zone.clone()), Form::Date(zone.clone()));
    let exact = |fits: bool, form| if fits { form } else { Form::Other };
    let length = |unit: Nanos| count.checked_mul(unit).filter(|&length| length <= 400 * DAY);
    Some(match unit {
        "Millisecond" if count % 1000 == 0 => (start_of_interval(count / 1000, "Second", zone)?.0, Form::Other),
        "Second" if count % 60 == 0 => start_of_interval(count / 60, "Minute", zone)?,
        "Second" => (Grain::fixed(gcd(count, 900) * SECOND), exact(900 % count == 0, date_time)),
        // A zone that began 1970 with odd seconds in its offset counts from midnight.
        "Minute" if zone.offset(0) % MINUTE != 0 && 60 % count != 0 => return None,
        "Minute" => (Grain::fixed(length(MINUTE)?), date_time),
        "Hour" => (Grain::local(gcd(count, 24) * HOUR, zone), exact(24 % count == 0, date_time)),
        "Day" => (Grain::local(length(DAY)?, zone), date_time),
        "Week" => (Grain::weeks(length(7 * DAY)? / (7 * DAY), true, zone), date),
        "Month" => (Grain::months(gcd(count, 12) as i32, zone), exact(12 % count == 0, date)),
        "Quarter" => (Grain::months(gcd(count, 4) as i32 * 3, zone), exact(4 % count == 0, date)),
        "Year" => (Grain::months(12, zone), exact(count == 1, date)),
        _ => return None,
    })
}

fn finest_field(format: &str, zone: &Zone) -> Option<Grain> {
    let mut fields = format.split('%').skip(1).map(|rest| rest.chars().next());
    fields.try_fold(Grain::months(1, zone), |finest, field| {
        let grain = match field? {
            'Y' | 'y' | 'm' | 'b' | 'Q' => return Some(finest),
            'F' | 'D' | 'd' | 'e' | 'j' | 'a' | 'W' | 'u' | 'w' | 'V' | 'G' => Grain::local(DAY, zone),
            'H' | 'I' | 'p' => Grain::local(HOUR, zone),
            // `%M` is the minute or the month, as a setting says.
            'i' | 'R' | 'M' => Grain::fixed(MINUTE),
            _ => return None,
        };
        Some(if grain.length() < finest.length() { grain } else { finest })
    })
}
