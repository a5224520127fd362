//! The values of the constants that ranges are written with. What is not certain has no value.

use jiff::civil::{Date, DateTime};
use jiff::{Span, Timestamp};

use super::Form;
use super::reading::{Shift, operands, step, unit_of_suffix};
use crate::sql::Expr;
use crate::time::{HOUR, Interval, MINUTE, Nanos, SECOND, Zone, nanos};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Constant {
    Integer(i64),
    Text(String),
    /// In one of the forms of a date or an instant.
    Time(Nanos, Form),
}

impl Constant {
    pub(super) fn of(expr: &Expr, server: &Zone) -> Option<Self> {
        let Some((function, args)) = expr.as_call() else {
            return expr.as_integer().map(Self::Integer).or_else(|| expr.as_string().map(Self::Text));
        };
        if let Some(Shift { time, sign, count, unit }) = Shift::of(expr) {
            let Self::Integer(count) = Self::of(count, server)? else { return None };
            return Self::of(time, server)?.shifted(count.checked_mul(sign)?, unit);
        }
        match (function, args) {
            ("plus" | "minus" | "multiply" | "divide" | "intDiv", [left, right]) => {
                Self::of(left, server)?.combined(function, Self::of(right, server)?)
            }
            _ => {
                let (function, first, rest) = operands(expr)?;
                let first = match (function, first.as_call()) {
                    // `toDateTime(${__from} / 1000)` drops the fraction.
                    ("toDateTime", Some(("divide", operands))) => {
                        Self::of(&Expr::call("intDiv", operands.to_vec()), server)
                    }
                    _ => Self::of(first, server),
                };
                first?.converted(function, &rest, server)
            }
        }
    }

    fn time(at: Nanos, form: Form) -> Option<Self> {
        match form {
            _ if !(0..Interval::SUPPORTED.end).contains(&at) => None,
            Form::Integer(unit) => Some(Self::Integer(at / unit)),
            Form::DateTime(_) | Form::DateTime64(_) | Form::Date(_) => Some(Self::Time(at, form)),
            _ => None,
        }
    }

    fn combined(self, function: &str, other: Self) -> Option<Self> {
        match (self, function, other) {
            (Self::Integer(a), _, Self::Integer(b)) => Some(Self::Integer(match function {
                "plus" => a.checked_add(b)?,
                "minus" => a.checked_sub(b)?,
                "multiply" => a.checked_mul(b)?,
                "divide" if a.checked_rem(b)? != 0 => return None,
                _ => a.checked_div(b)?,
            })),
            (Self::Time(a, Form::DateTime(_)), "minus", Self::Time(b, Form::DateTime(_))) => {
                Some(Self::Integer((a - b) / SECOND))
            }
            (Self::Time(at, form), "plus" | "minus", Self::Integer(count)) => {
                let unit = if matches!(form, Form::Date(_)) { "Day" } else { "Second" };
                Self::Time(at, form).shifted(if function == "plus" { count } else { count.checked_neg()? }, unit)
            }
            _ => None,
        }
    }

    fn shifted(self, count: i64, unit: &str) -> Option<Self> {
        let Self::Time(at, form) = self else { return None };
        let (Form::DateTime(zone) | Form::DateTime64(zone) | Form::Date(zone)) = &form else { return None };
        let is_date = matches!(form, Form::Date(_));
        let elapsed = |length: Nanos| at.checked_add(count.checked_mul(length)?).filter(|_| !is_date);
        let by_calendar = |span: Result<Span, jiff::Error>| {
            let moved = zone.wall_clock(at).checked_add(span.ok()?).ok()?;
            if is_date { Some(zone.start_of(moved.date())) } else { zone.instant(moved) }
        };
        let at = match unit {
            "Second" => elapsed(SECOND),
            "Minute" => elapsed(MINUTE),
            "Hour" => elapsed(HOUR),
            "Day" => by_calendar(Span::new().try_days(count)),
            "Week" => by_calendar(Span::new().try_weeks(count)),
            "Month" => by_calendar(Span::new().try_months(count)),
            "Quarter" => by_calendar(Span::new().try_months(count.checked_mul(3)?)),
            "Year" => by_calendar(Span::new().try_years(count)),
            _ => None,
        };
        Self::time(at?, form)
    }

    fn converted(self, function: &str, args: &[&Expr], server: &Zone) -> Option<Self> {
        let (at, form) = match self {
            Self::Time(at, form) => (at, form),
            Self::Integer(number) if matches!(function, "toInt64" | "toUInt64") && number >= 0 => return Some(self),
            // A small number is a day's number to `toDate`.
            Self::Integer(number) if function == "toDate" && number <= 0xFFFF => return None,
            Self::Integer(number) => {
                let unit = function.strip_prefix("fromUnixTimestamp64").and_then(unit_of_suffix).unwrap_or(SECOND);
                (number.checked_mul(unit)?, Form::Integer(unit))
            }
            Self::Text(text) => {
                let zone = match args.last().and_then(|last| last.as_string()) {
                    Some(name) => Zone::named(&name)?,
                    None => server.clone(),
                };
                return match function {
                    "toDate" => Self::time(zone.start_of(wall_clock(&text)?.date()), Form::Date(zone)),
                    "toDateTime" | "toDateTime64" => {
                        Self::Time(zone.instant(wall_clock(&text)?)?, Form::DateTime64(zone))
                            .converted(function, args, server)
                    }
                    "parseDateTimeBestEffort" => {
                        let at =
                            text.parse::<Timestamp>().ok().map(nanos).or_else(|| zone.instant(wall_clock(&text)?))?;
                        Self::time(at - at % SECOND, Form::DateTime(zone))
                    }
                    _ => None,
                };
            }
        };
        match step(function, &form, args, server)? {
            (Some(grain), _)
                if grain.irregular(Interval::new(at, at)).overlaps(Interval::new(at, at.checked_add(1)?)) =>
            {
                None
            }
            (grain, form) => Self::time(grain.map_or(at, |grain| grain.floor(at)), form),
        }
    }
}

/// `2025-01-31` or `2025-01-31 23:59:59`, with any fraction. Text with an offset is read differently by versions.
pub(super) fn wall_clock(text: &str) -> Option<DateTime> {
    let as_date = || Date::strptime("%Y-%m-%d", text).ok().filter(|_| text.len() == 10).map(DateTime::from);
    DateTime::strptime("%Y-%m-%d %H:%M:%S%.f", text.replacen('T', " ", 1))
        .ok()
        .filter(|_| text.len() >= 19)
        .or_else(as_date)
}
