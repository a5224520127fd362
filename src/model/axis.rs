//! A column that holds time, and the SQL that goes between its values and instants.

use super::{Form, Reading};
use crate::sql::Expr;
use crate::sql::ddl::Column;
use crate::sql::types::Type;
use crate::time::{DAY, Grain, Interval, Intervals, MILLISECOND, Nanos, SECOND, Zone, is_open};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Axis {
    pub column: String,
    pub data_type: Type,
    pub reading: Reading,
}

impl Axis {
    /// The ways in which a column can hold time: one for a date or time type, one for each unit for an integer.
    pub fn candidates(column: &Column, server: &Zone) -> Vec<Self> {
        let data_type = column.data_type.logical();
        let zone = data_type.time_zone().map_or_else(|| Some(server.clone()), |name| Zone::named(&name));
        let scale = data_type.args.first().and_then(|scale| 9_u32.checked_sub(scale.parse().ok()?));
        let integer = |unit| (Grain::fixed(unit), Form::Integer(unit));
        let readings = match (data_type.name.as_str(), zone, scale) {
            ("DateTime", Some(zone), _) => vec![(Grain::fixed(SECOND), Form::DateTime(zone))],
            ("DateTime64", Some(zone), Some(scale)) => vec![(Grain::fixed(10_i64.pow(scale)), Form::DateTime64(zone))],
            ("Date" | "Date32", Some(zone), _) => vec![(Grain::local(DAY, &zone), Form::Date(zone))],
            ("UInt32" | "Int32", ..) => vec![integer(SECOND)],
            ("UInt64" | "Int64", ..) => [1, 1000, MILLISECOND, SECOND].map(integer).into(),
            _ => Vec::new(),
        };
        let axis = |(grain, form)| Self {
            column: column.name.clone(),
            data_type: data_type.clone(),
            reading: Reading { grain, form },
        };
        readings.into_iter().map(axis).collect()
    }

    fn value(&self) -> Expr {
        Expr::column(&self.column)
    }

    /// The column's value at an instant that it can hold.
    fn literal(&self, at: Nanos) -> Expr {
        match &self.reading.form {
            Form::Date(zone) => Expr::string(&zone.wall_clock(at).date().to_string()).apply("toDate"),
            Form::Digits(zone) => Expr::literal(zone.wall_clock(at).strftime("%Y%m%d")),
            Form::Integer(unit) => Expr::literal(at.div_euclid(*unit)),
            // The server has one function fewer to resolve, for each bound.
            Form::DateTime(_) => Expr::literal(at.div_euclid(SECOND)),
            _ => Expr::literal(at.div_euclid(SECOND)).apply("toDateTime"),
        }
    }

    /// The condition that the time lies in the set, whose ends are whole seconds. `None` if it always does.
    pub fn within(&self, set: &Intervals) -> Option<Expr> {
        let bound = |function, at| (!is_open(at)).then(|| self.value().with(function, self.literal(at)));
        let test =
            |part: Interval| Expr::all(bound("greaterOrEquals", part.start).into_iter().chain(bound("less", part.end)));
        let tests: Vec<Expr> = set.iter().map(test).collect::<Option<_>>()?;
        Some(Expr::either(tests).unwrap_or_else(|| Expr::literal(0)))
    }

    /// The time in epoch seconds.
    pub fn seconds(&self) -> Expr {
        self.reading.form.seconds(self.value())
    }

    /// The time on another axis, with that axis's type.
    pub fn converted_to(&self, other: &Self) -> Expr {
        if self.data_type == other.data_type && self.reading.form == other.reading.form {
            return self.value();
        }
        let (seconds, zone) = (self.seconds(), other.data_type.time_zone().map(|zone| Expr::string(&zone)));
        match &other.reading.form {
            Form::DateTime64(_) => {
                let scale = Expr::literal(&other.data_type.args[0]);
                Expr::call("toDateTime64", [seconds, scale].into_iter().chain(zone))
            }
            Form::Date(zone) => {
                seconds.apply("toDateTime").with(&format!("to{}", other.data_type), Expr::string(zone.name()))
            }
            Form::Integer(unit) => seconds.with("multiply", Expr::literal(SECOND / unit)).cast(&other.data_type),
            _ => Expr::call("toDateTime", [seconds].into_iter().chain(zone)),
        }
    }
}

impl Form {
    /// A value of this form in epoch seconds.
    pub fn seconds(&self, value: Expr) -> Expr {
        let value = match self {
            Self::Date(zone) => value.with("toDateTime", Expr::string(zone.name())),
            Self::Digits(zone) => value.apply("YYYYMMDDToDate").with("toDateTime", Expr::string(zone.name())),
            Self::Integer(unit) if *unit < SECOND => value.with("intDiv", Expr::literal(SECOND / unit)),
            Self::Integer(unit) if *unit > SECOND => value.with("multiply", Expr::literal(unit / SECOND)),
            _ => value,
        };
        value.apply("toInt64")
    }
}
