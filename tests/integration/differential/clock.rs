//! A world's time: its column, its zones, and the buckets and ranges that can be written on it.

use jiff::{Timestamp, tz::TimeZone};

use super::dice::Dice;

pub(super) const DAY: i64 = 86_400;

/// Each with an instant at which its clocks changed, or else the end of a month.
pub(super) const ZONES: [(&str, &str); 14] = [
    ("UTC", "2024-03-01T00:00:00Z"),
    ("UTC", "2025-01-01T00:00:00Z"),
    ("Europe/Berlin", "2024-10-27T01:00:00Z"),
    ("Europe/Berlin", "2024-03-31T01:00:00Z"),
    ("Europe/London", "2023-10-29T01:00:00Z"),
    ("America/New_York", "2023-11-05T06:00:00Z"),
    ("America/St_Johns", "2024-03-10T05:30:00Z"),
    ("Asia/Kolkata", "2024-06-30T18:30:00Z"),
    ("Asia/Kathmandu", "2023-12-31T18:15:00Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00:00Z"),
    ("Australia/Lord_Howe", "2023-09-30T15:30:00Z"),
    ("America/Santiago", "2023-09-03T04:00:00Z"),
    ("America/Santiago", "2024-04-07T03:00:00Z"),
    ("America/Havana", "2023-11-05T05:00:00Z"),
];

/// By their length in seconds. `@` is the time, and `#` a zone argument or nothing.
const BUCKETS: [(i64, &str); 25] = [
    (60, "{toStartOfMinute(@#)|dateTrunc('minute', @#)|toStartOfInterval(@, INTERVAL {1 MINUTE|60 SECOND}#)}"),
    (
        300,
        "{toStartOfFiveMinutes(@#)|toStartOfInterval(@, INTERVAL 5 MINUTE#)|toDateTime(intDiv(toUInt32(@), 300) * 300#)}",
    ),
    (600, "{toStartOfTenMinutes(@#)|toStartOfInterval(@, toIntervalSecond(600)#)}"),
    (900, "{toStartOfFifteenMinutes(@#)|toUnixTimestamp(@) - toUnixTimestamp(@) % 900}"),
    (1800, "{timeSlot(@#)|toStartOfInterval(@, INTERVAL 30 MINUTE#)}"),
    (3600, "toStartOfHour(@#)"),
    (3600, "{toStartOfHour(@#)|date_trunc('hour', @#)|toStartOfInterval(@, INTERVAL {1 HOUR|60 MINUTE|3600 second}#)}"),
    (3600, "{intDiv(toUInt32(@), 3600) * 3600|tumbleStart(toDateTime(@), INTERVAL 1 HOUR#)}"),
    (4 * 3600, "toStartOfInterval(@, INTERVAL {2|3|4|6|12} HOUR#)"),
    (DAY, "{toDate(@#)|toStartOfDay(@#)}"),
    (DAY, "{toDate(@#)|toStartOfDay(@#)|toYYYYMMDD(@#)|toStartOfInterval(@, INTERVAL {1 DAY|24 HOUR|86400 SECOND}#)}"),
    (7 * DAY, "{toMonday(@#)|toStartOfWeek(@, {0|1|3}#)|toStartOfInterval(@, INTERVAL {1|2} WEEK#)}"),
    (30 * DAY, "{toStartOfMonth(@#)|dateTrunc('month', @#)}"),
    // No view uses those that follow.
    (60, "{toMinute(@#)|toStartOfInterval(@, INTERVAL {7 MINUTE|90 SECOND|45 MINUTE}#)|formatDateTime(@, '%F %R'#)}"),
    (3600, "{toHour(@#)|formatDateTime(@, '%d %H'#)|toStartOfInterval(@, INTERVAL {5 HOUR|300 MINUTE|48 HOUR}#)}"),
    (3600, "{intDiv(toUInt32(@), 7200) * 7200 * 1000|floor(toUnixTimestamp(@) / 3600) * 3600|EXTRACT(HOUR FROM @)}"),
    (3600, "{toStartOfHour(@#) + INTERVAL 30 MINUTE|toString(toStartOfHour(@#))|toUnixTimestamp(toStartOfHour(@#))}"),
    (
        3600,
        "{toStartOfDay(toStartOfHour(@)#)|toDate(toStartOfHour(@#))|toStartOfHour(toTimeZone(toDateTime(@), 'Asia/Tokyo'))}",
    ),
    (DAY, "{toDayOfWeek(@, 0#)|toDayOfMonth(@#)|dateName('weekday', @#)|formatDateTime(@, '%F'#)|toWeek(@, 3#)}"),
    (
        DAY,
        "{toDateTime(toDate(@#))|toDateTime(toDate(@#)#)|toStartOfInterval(@, INTERVAL {2|7} DAY#)|toDate32(@#)|DATE(@)}",
    ),
    (DAY, "{toStartOfWeek(toDate(@#))|toYYYYMM(toDate(@#))|toMonday(toStartOfDay(@#))|toDate(@#) - 1|toISOWeek(@#)}"),
    (30 * DAY, "{toYYYYMM(@#)|toMonth(@#)|toStartOfQuarter(@#)|toStartOfYear(@#)|toLastDayOfMonth(@#)}"),
    (30 * DAY, "toStartOfInterval(@, INTERVAL {1 MONTH|2 MONTH|5 MONTH|1 QUARTER|1 YEAR}#)"),
    (1, "{@|toStartOfHour(@ + INTERVAL 20 MINUTE)|toDate(@ - 3600)}"),
    (3600, "{CAST(@ AS Date)|{toDate|toStartOfHour}(@ {+|-} INTERVAL {1 DAY|1 WEEK|24 HOUR|3 HOUR}#)}"),
];
const BUCKETS_OF_VIEWS: usize = 13;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Instant,
    Date,
    /// So many to the second.
    Integer(i64),
}

pub(super) struct Clock {
    pub(super) column_type: String,
    /// Raw has a `day` that defaults to the date.
    pub(super) has_day: bool,
    kind: Kind,
    zone: &'static str,
    /// How often, in percent, a function names the zone.
    naming: i64,
    /// The rows lie within `reach` seconds of `centre`.
    pub(super) centre: i64,
    pub(super) reach: i64,
}

impl Clock {
    pub(super) fn draw(dice: &mut Dice) -> Self {
        let (zone, centre) = *dice.pick(&ZONES);
        let (column_type, kind) = *dice.pick(&[
            ("DateTime", Kind::Instant),
            ("DateTime('ZONE')", Kind::Instant),
            ("DateTime('ZONE')", Kind::Instant),
            ("DateTime{|('UTC')}", Kind::Instant),
            ("DateTime64({0|3|6|9})", Kind::Instant),
            ("DateTime64({3|9}, 'ZONE')", Kind::Instant),
            ("DateTime64(3, '{ZONE|UTC}')", Kind::Instant),
            ("{Date|Date|Date32}", Kind::Date),
            ("{UInt32|Int64}", Kind::Integer(1)),
            ("{UInt64|Int64}", Kind::Integer(1000)),
        ]);
        Self {
            column_type: dice.text(column_type).replace("ZONE", zone),
            has_day: kind == Kind::Instant && dice.percent(30),
            kind,
            zone,
            naming: *dice.pick(&[0, 0, 30, 95]),
            centre: centre.parse::<Timestamp>().unwrap().as_second(),
            reach: if kind == Kind::Date { 50 } else { *dice.pick(&[3, 6, 12, 40]) } * DAY,
        }
    }

    /// The column's value, from an expression in epoch milliseconds.
    pub(super) fn value(&self, millis: &str) -> String {
        match self.kind {
            Kind::Integer(per_second) => format!("intDiv({millis}, {})", 1000 / per_second),
            _ => format!("fromUnixTimestamp64Milli(toInt64({millis}))"),
        }
    }

    fn fill(&self, dice: &mut Dice, template: &str) -> String {
        let time = dice.text(match self.kind {
            Kind::Instant => "ts",
            Kind::Date if template.contains("Month") || template.contains("Monday") => "ts",
            Kind::Date | Kind::Integer(1) => "toDateTime(ts)",
            Kind::Integer(_) => {
                "{toDateTime(intDiv(ts, 1000))|toDateTime(ts / 1000)|fromUnixTimestamp64Milli(toInt64(ts))}"
            }
        });
        let zone = if dice.percent(3) { dice.pick(&ZONES).0 } else { self.zone };
        let named = self.kind != Kind::Date && dice.percent(self.naming);
        dice.text(template).replace('@', &time).replace('#', &if named { format!(", '{zone}'") } else { String::new() })
    }

    /// A view's bucket, with its length.
    pub(super) fn stored_bucket(&self, dice: &mut Dice, at_least: i64) -> (i64, String) {
        match self.kind {
            Kind::Date if at_least <= DAY && dice.percent(70) => (DAY, "ts".into()),
            Kind::Date => (7 * DAY, dice.text("{toMonday|toStartOfWeek}(ts)")),
            Kind::Integer(unit) if at_least <= 3600 && dice.percent(30) => {
                (3600, dice.text(&format!("{{intDiv(ts, {0}) * {0}|ts - ts % {0}}}", 3600 * unit)))
            }
            _ if self.has_day && at_least <= DAY && dice.percent(15) => (DAY, "day".into()),
            _ => {
                let (length, template) = bucket_among(dice, &BUCKETS[..BUCKETS_OF_VIEWS], at_least, self.reach / 2);
                (length, self.fill(dice, template))
            }
        }
    }

    /// A cascade's bucket over the column of another rollup.
    pub(super) fn coarser(&self, dice: &mut Dice, column: &str) -> String {
        let template = dice.text("{toStartOfDay|toDate}(COLUMN#)");
        self.fill(dice, &template).replace("COLUMN", column)
    }

    pub(super) fn day(&self, dice: &mut Dice) -> String {
        self.fill(dice, "toDate(@#)")
    }

    /// A query's bucket, seldom shorter than asked.
    pub(super) fn bucket(&self, dice: &mut Dice, at_least: i64) -> String {
        match self.kind {
            Kind::Instant if dice.percent(12) => dice.text("$__timeInterval{|_ms}(ts)"),
            _ if self.has_day && dice.percent(10) => dice.text("{day|toMonday(day)}"),
            _ => {
                let at_least = if dice.percent(8) { 1 } else { at_least };
                let template = bucket_among(dice, &BUCKETS, at_least, i64::MAX).1;
                self.fill(dice, template)
            }
        }
    }

    /// A bucket that `filter` can read in the column's place. A filter of the wrong type would make a query invalid,
    /// and yet raw answers it if the server sees beforehand that no row can pass.
    pub(super) fn stand_in(&self, dice: &mut Dice, filter: &str) -> String {
        let template = match self.kind {
            Kind::Integer(unit) => return format!("intDiv(ts, {0}) * {0}", 3600 * unit),
            Kind::Date => "{toMonday|toStartOfMonth}(ts)",
            Kind::Instant if filter.contains(':') => "{toStartOfHour|toStartOfDay}(@#)",
            Kind::Instant => "{toStartOfHour|toStartOfDay|toDate|toMonday}(@#)",
        };
        self.fill(dice, template)
    }

    /// Epoch milliseconds, mostly on or next to the start of some bucket.
    pub(super) fn instant(&self, dice: &mut Dice, from: i64, to: i64) -> i64 {
        let step = *dice.pick(&[1, 60, 900, 3600, 3600, DAY]);
        let second = dice.between(from, to) / step * step;
        let local = TimeZone::get(self.zone).unwrap().to_offset(Timestamp::from_second(second).unwrap()).seconds();
        let second = if dice.percent(40) { second - i64::from(local) } else { second };
        second * 1000 + dice.pick(&[0, 0, 0, 0, -1, 1, -1000, 1000, 500])
    }

    pub(super) fn range(&self, dice: &mut Dice) -> (i64, i64) {
        let (first, last) = (self.centre - self.reach - DAY, self.centre + self.reach + DAY);
        let (from, to) = match dice.between(0, 19) {
            0 => (self.instant(dice, first, last), self.instant(dice, first, last + 9 * DAY)),
            1 | 2 => {
                (self.instant(dice, self.centre - 7200, self.centre + 7200), self.instant(dice, self.centre, last))
            }
            3 | 4 => {
                (self.instant(dice, first, self.centre), self.instant(dice, self.centre - 7200, self.centre + 7200))
            }
            _ => (self.instant(dice, first, self.centre - DAY), self.instant(dice, self.centre + DAY, last)),
        };
        (from.min(to), from.max(to))
    }

    /// An instant as a constant that the column can be compared with.
    pub(super) fn constant(&self, dice: &mut Dice, millis: i64) -> String {
        let Kind::Integer(per_second) = self.kind else { return self.time_constant(dice, millis, self.kind) };
        let unit = if per_second == 1 { "" } else { " * 1000" };
        match dice.percent(70) {
            true => (millis / (1000 / per_second)).to_string(),
            false => format!("toUnixTimestamp(toDateTime({})){unit}", millis / 1000),
        }
    }

    fn time_constant(&self, dice: &mut Dice, millis: i64, kind: Kind) -> String {
        let at = Timestamp::from_millisecond(millis).unwrap().in_tz(self.zone).unwrap();
        let (date, wall, seconds) = (at.date(), at.strftime("%F %T"), millis / 1000);
        let days_ago = (Timestamp::now().as_second() - seconds) / DAY;
        let text = if kind == Kind::Date { date.to_string() } else { wall.to_string() };
        let template = match dice.between(0, 11) {
            0 | 1 => format!("'{text}'"),
            2 => format!("{{'{date}'|toDate('{date}')|DATE '{date}'|toDate({seconds}#)|toDate('{date}') + 1}}"),
            3 => format!("{{toDateTime('{wall}'#)|parseDateTimeBestEffort('{}')}}", at.timestamp().strftime("%FT%TZ")),
            4 => format!(
                "{{fromUnixTimestamp64Milli({millis})|toDateTime64('{}', {{1|3|6}}#)}}",
                at.strftime("%F %T%.3f")
            ),
            5 => format!(
                "toDateTime({seconds}#) {{-|+}} {{INTERVAL {{1 DAY|90 MINUTE|2 HOUR|1 WEEK}}|3600|toIntervalDay(1)}}"
            ),
            6 => format!("{{toStartOfHour|toStartOfDay|toMonday|toStartOfMonth|toDate}}(toDateTime({seconds}#))"),
            7 => format!(
                "{{now() - INTERVAL {days_ago} DAY|today() - {days_ago}|subtractDays(toStartOfDay(now()), {days_ago})}}"
            ),
            8 if kind == Kind::Instant => seconds.to_string(),
            _ => format!("toDateTime({{{seconds}|{millis} / 1000}})"),
        };
        self.fill(dice, &template)
    }

    /// A condition on the time, or none.
    pub(super) fn filter(&self, dice: &mut Dice, grain: i64) -> Option<String> {
        let (from, to) = self.range(dice);
        let (low, high) = (self.constant(dice, from), self.constant(dice, to));
        let template = match dice.between(0, 19) {
            0 => return None,
            1 => format!("{{ts >= {low}|ts > {low}|ts < {high}|{high} >= ts}}"),
            2 | 3 => format!("ts BETWEEN {low} AND {high}"),
            4 => format!("{{ts NOT BETWEEN {low} AND {high}|(ts < {low} OR ts > {high})|NOT (ts < {low})}}"),
            5 => {
                let (time, kind) = match grain < DAY && dice.percent(50) {
                    true => ("{toStartOfHour(@#)|toDateTime(@#)}", Kind::Instant),
                    false => ("{toDate(@#)|toMonday(@#)}", Kind::Date),
                };
                let (low, high) = (self.time_constant(dice, from, kind), self.time_constant(dice, to, kind));
                let time = self.fill(dice, time);
                format!("{{{time} {{>|>=|>=|=}} {low}|{time} BETWEEN {low} AND {high}|{time} {{<|<=}} {high}}}")
            }
            6..=9 if self.has_day => {
                "{$__dateFilter(day)|$__dateTimeFilter(day, ts)|day >= toDate($__fromTime)}".into()
            }
            10..=15 if self.kind == Kind::Date => "{$__dateFilter(ts)|$__timeFilter(ts)}".into(),
            10..=15 if self.kind == Kind::Instant => "$__timeFilter{||_ms}(ts)".into(),
            10..=12 => return Some(self.fill(dice, "@ >= $__fromTime AND @ <= $__toTime")),
            _ => format!("{{ts {{>|>=}} {low}|{low} <= ts}} AND ts {{<|<=}} {high}"),
        };
        Some(dice.text(&template))
    }

    /// A condition that follows the panel's range.
    pub(super) fn panel_filter(&self, dice: &mut Dice) -> String {
        self.fill(
            dice,
            if matches!(self.kind, Kind::Integer(_)) {
                "@ BETWEEN $__fromTime AND $__toTime"
            } else {
                "$__timeFilter(ts)"
            },
        )
    }
}

fn bucket_among(dice: &mut Dice, buckets: &[(i64, &'static str)], least: i64, most: i64) -> (i64, &'static str) {
    let fitting: Vec<_> = buckets.iter().filter(|(length, _)| (least..=most.max(least)).contains(length)).collect();
    **dice.pick(&fitting)
}
