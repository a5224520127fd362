//! What a query asks of its time column: a range, and buckets.

use super::constant::{Constant, wall_clock};
use super::{Axis, Form, Reading};
use crate::sql::Expr;
use crate::time::{DAY, Grain, Interval, Nanos, SECOND, Zone};

/// The instants for which some conditions hold. The two differ only where a constant can be read in two zones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    /// They surely hold in here.
    pub inner: Interval,
    /// They surely fail out of here.
    pub outer: Interval,
}

impl Range {
    pub const ALL: Self = Self { inner: Interval::ALL, outer: Interval::ALL };

    pub fn intersect(self, other: Self) -> Self {
        Self { inner: self.inner.intersect(other.inner), outer: self.outer.intersect(other.outer) }
    }

    /// Where the conditions may change from failing to holding, and back.
    pub fn seams(self) -> [Interval; 2] {
        [Interval::new(self.outer.start, self.inner.start), Interval::new(self.inner.end, self.outer.end)]
    }

    /// The range of a comparison between the time, or the start of its bucket, and a constant.
    pub fn of(condition: &Expr, axis: &Axis, server: &Zone) -> Option<Self> {
        let (function, [left, right]) = condition.as_call()? else { return None };
        let (mut lower, mut upper) = match function {
            "greaterOrEquals" => (Some(0), None),
            "greater" => (Some(1), None),
            "less" => (None, Some(0)),
            "lessOrEquals" => (None, Some(1)),
            "equals" => (Some(0), Some(1)),
            _ => return None,
        };
        let (time, constant) = if left.reads_columns() { (left, right) } else { (right, left) };
        if !left.reads_columns() {
            (lower, upper) = (upper.map(|past| 1 - past), lower.map(|past| 1 - past));
        }
        let reading = Reading::of(time, axis, server)?;
        let (earliest, latest) = instants(&reading, Constant::of(constant, server)?, server)?;
        let near = Interval::new(earliest, latest.checked_add(1)?);
        if reading.grain.irregular(near).overlaps(near) {
            return None;
        }
        let edge = |at: Nanos, past: Option<Nanos>, open| past.map_or(open, |past| reading.grain.ceil(at + past));
        let between = |from, to| Interval::new(edge(from, lower, Nanos::MIN), edge(to, upper, Nanos::MAX));
        Some(Self { inner: between(latest, earliest), outer: between(earliest, latest) })
    }
}

/// The earliest and the latest instant that a constant can mean when it is compared with a reading.
fn instants(reading: &Reading, constant: Constant, server: &Zone) -> Option<(Nanos, Nanos)> {
    let at = match (&reading.form, constant) {
        (Form::DateTime(zone) | Form::DateTime64(zone), Constant::Text(text)) => {
            let at = zone.instant(wall_clock(&text)?).filter(|at| (0..Interval::SUPPORTED.end).contains(at))?;
            // The text takes the column's type, which may drop digits.
            return Some(if at % SECOND == 0 { (at, at) } else { (at - at % SECOND, at) });
        }
        (Form::Date(zone), Constant::Text(text)) if text.len() == 10 => zone.start_of(wall_clock(&text)?.date()),
        (Form::Date(zone), Constant::Time(at, Form::Date(own))) => zone.start_of(own.wall_clock(at).date()),
        // Between a date and an instant, the date is midnight in one of the zones at hand.
        (Form::Date(a), Constant::Time(at, Form::DateTime(b) | Form::DateTime64(b)))
        | (Form::DateTime(a) | Form::DateTime64(a), Constant::Time(at, Form::Date(b)))
            if *a != b || a != server =>
        {
            return Some((at - 2 * DAY, at + 2 * DAY));
        }
        (Form::Date(_) | Form::DateTime(_) | Form::DateTime64(_), Constant::Time(at, _)) => at,
        (Form::Integer(SECOND), Constant::Time(at, Form::DateTime(_))) => at,
        (Form::DateTime(_) | Form::DateTime64(_), Constant::Integer(seconds)) => seconds.checked_mul(SECOND)?,
        (Form::Integer(unit), Constant::Integer(count)) => count.checked_mul(*unit)?,
        _ => return None,
    };
    (0..Interval::SUPPORTED.end).contains(&at).then_some((at, at))
}

/// What must hold of a bucket for some expressions to be the same for all of its rows.
#[derive(Debug, Clone, Default)]
pub struct TimeUse {
    /// It lies inside a bucket of each of these.
    pub grains: Vec<Grain>,
    /// It starts no earlier than the end of each of these, or ends no later than its start.
    pub seams: Vec<Interval>,
}

impl TimeUse {
    pub fn add(&mut self, expr: &Expr, axis: &Axis, server: &Zone) {
        if let Some(range) = Range::of(expr, axis, server) {
            self.seams.extend(range.seams());
        } else if let Some(reading) = Reading::of(expr, axis, server) {
            if !self.grains.contains(&reading.grain) {
                self.grains.push(reading.grain);
            }
        } else {
            expr.args.iter().for_each(|arg| self.add(arg, axis, server));
        }
    }
}
