//! The model of time against the engine: a function's value changes only where the model starts a bucket.

use itertools::Itertools;
use jiff::Timestamp;
use rollhouse::model::{Axis, Block, Context, Form, Functions, Reading};
use rollhouse::sql::{ddl::Definition, parse_expr};
use rollhouse::time::{Interval, SECOND, Zone};

use super::clock::{DAY, ZONES};
use crate::support::*;

/// Beside those of the worlds: changes of two hours, at 00:01, of a quarter of an hour, and a day that never was.
const ODD_ZONES: [(&str, &str); 9] = [
    ("Antarctica/Troll", "2024-10-27T01:00:00Z"),
    ("Pacific/Chatham", "2024-04-06T14:00:00Z"),
    ("America/St_Johns", "2006-10-29T02:31:00Z"),
    ("Asia/Kathmandu", "1985-12-31T18:30:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00:00Z"),
    ("America/Caracas", "2016-05-01T07:00:00Z"),
    ("Asia/Pyongyang", "2018-05-04T15:00:00Z"),
    ("Africa/Monrovia", "2024-01-01T00:00:00Z"),
    ("America/Nuuk", "2024-10-27T01:00:00Z"),
];

const FUNCTIONS: &str = "toStartOfMinute toStartOfFiveMinutes toStartOfTenMinutes toStartOfFifteenMinutes timeSlot \
    toStartOfHour toStartOfDay toMinute toRelativeMinuteNum toHour toDate toDate32 toYYYYMMDD toMonday toStartOfWeek \
    toStartOfMonth toStartOfQuarter toStartOfYear toYYYYMM toMonth toQuarter toYear monthName toLastDayOfMonth \
    toRelativeMonthNum toISOWeek toISOYear toDayOfWeek toDayOfMonth toDayOfYear toWeek toYearWeek toRelativeDayNum \
    toLastDayOfWeek toDateTime toUnixTimestamp";
const STEPS: [(&str, &[u32]); 8] = [
    ("SECOND", &[20, 45, 70, 420, 3600, 86_400]),
    ("MINUTE", &[1, 7, 45, 60, 300]),
    ("HOUR", &[1, 2, 3, 5, 6, 12, 24, 36]),
    ("DAY", &[1, 2, 7]),
    ("WEEK", &[1, 2, 3]),
    ("MONTH", &[1, 2, 5]),
    ("QUARTER", &[1, 2, 3]),
    ("YEAR", &[1, 2]),
];
const OTHERS: [&str; 23] = [
    "CAST(ts AS Date)",
    "toStartOfHour(ts + INTERVAL 1 DAY)",
    "toDate(subtractDays(ts, 1))",
    "toStartOfDay(ts + INTERVAL 90 MINUTE)",
    "toStartOfInterval(ts - INTERVAL 1 WEEK, INTERVAL 7200 SECOND)",
    "toMonday(addHours(ts, 24))",
    "toStartOfWeek(ts, 1)",
    "toStartOfWeek(ts, 2)",
    "toStartOfWeek(ts, 9)",
    "dateName('weekday', ts)",
    "formatDateTime(ts, '%Y-%m')",
    "formatDateTime(ts, '%G %V %a')",
    "formatDateTime(ts, '%I %p')",
    "formatDateTime(ts, '%R')",
    "intDiv(toUInt32(ts), 420) * 420",
    "toUnixTimestamp(ts) - toUnixTimestamp(ts) % 7200",
    "floor(toUInt32(ts) / 3600)",
    "toStartOfDay(toStartOfHour(ts))",
    "toDate(toStartOfHour(ts, 'UTC'), 'ZONE')",
    "toStartOfHour(toStartOfInterval(ts, INTERVAL 6 HOUR))",
    "toStartOfMonth(toDate(ts))",
    "toStartOfHour(toStartOfDay(ts))",
    "toStartOfInterval(toStartOfHour(ts), INTERVAL 2 HOUR)",
];

fn expressions() -> Vec<String> {
    let plain = FUNCTIONS.split(' ').map(|function| format!("{function}(ts)"));
    let steps =
        STEPS.iter().flat_map(|(unit, counts)| counts.iter().map(move |count| format!("INTERVAL {count} {unit}")));
    let windows = ["7 MINUTE", "90 SECOND", "1 HOUR", "6 HOUR"]
        .map(|step| format!("tumbleStart(toDateTime(ts), INTERVAL {step})"));
    let units =
        ["minute", "hour", "day", "week", "month", "quarter", "year"].map(|unit| format!("dateTrunc('{unit}', ts)"));
    let steps = steps.map(|step| format!("toStartOfInterval(ts, {step})"));
    plain.chain(steps).chain(windows).chain(units).chain(OTHERS.map(String::from)).collect()
}

/// Where the engine disagrees with the model, in one zone around one instant.
fn disagreements(db: &Database, data_type: &str, zone: &str, centre: i64) -> Vec<String> {
    let data_type = data_type.replace("ZONE", zone);
    let table = Definition::parse(&format!("CREATE TABLE d.t (ts {data_type}) ENGINE = Memory"), "d").unwrap();
    let context = Context { functions: &Functions::default(), zone: &Zone::UTC, now: None };
    let axis = Axis::candidates(&table.columns[0], context.zone).remove(0);
    let read = |sql: String| {
        let expr = Block::expression(&parse_expr(&sql).unwrap(), &table, context).unwrap();
        Reading::of(&expr, &axis, context.zone).map(|reading| (expr, reading))
    };
    let (all, centre) = (expressions(), centre / 3600 * 3600);
    let readings = all.iter().filter_map(|sql| read(sql.replace("ZONE", zone))).collect_vec();
    assert!(readings.len() * 4 > all.len() * 3, "the model reads only {} in {zone}", readings.len());

    // Both sides of each quarter of an hour nearby, and a few seconds of each day further off.
    let near = (-120..120).flat_map(|quarter| [-1, 0, 61].map(|beside| centre + quarter * 900 + beside));
    let instants = near.chain((-200..200).map(|step| centre + step * (DAY / 3 + 7))).sorted().collect_vec();
    let value = |(expr, reading): &(rollhouse::sql::Expr, Reading)| match reading.form {
        Form::Other | Form::Float(_) => format!("toInt64(cityHash64({expr}) % 1000000007)"),
        _ => reading.form.seconds(expr.clone()).to_string(),
    };
    let rows = db.sql(&format!(
        "SELECT {} FROM (SELECT CAST(toDateTime(arrayJoin({instants:?})), $${data_type}$$) AS ts)",
        readings.iter().map(value).join(", ")
    ));
    let rows =
        rows.lines().map(|row| row.split('\t').map(|cell| cell.parse::<i64>().unwrap()).collect_vec()).collect_vec();

    let first_fault = |(column, (expr, reading)): (usize, &(_, Reading))| {
        let irregular =
            reading.grain.irregular(Interval::new(instants[0] * SECOND, instants[instants.len() - 1] * SECOND));
        let samples = instants.iter().zip(&rows).map(|(at, row)| (at * SECOND, row[column]));
        let samples = samples.filter(|(at, _)| !irregular.overlaps(Interval::new(*at, at + 1)));
        let (_, (at, value)) = samples.tuple_windows().find(|((earlier, before), (at, value))| match reading.form {
            Form::Other | Form::Float(_) => {
                reading.grain.floor(*earlier) == reading.grain.floor(*at) && before != value
            }
            _ => value * SECOND != reading.grain.floor(*at),
        })?;
        let (start, at) = (reading.grain.floor(at) / SECOND, Timestamp::from_second(at / SECOND).unwrap());
        Some(format!("{expr} of a {data_type} at {at} is {value}, in a bucket that starts at {start}"))
    };
    readings.iter().enumerate().filter_map(first_fault).collect()
}

#[test]
fn buckets_start_where_the_model_says() {
    let db = Database::new();
    let places = ZONES.iter().chain(&ODD_ZONES).cartesian_product(["DateTime('ZONE')", "DateTime64(3, 'ZONE')"]);
    let faults = places.flat_map(|((zone, centre), data_type)| disagreements(&db, data_type, zone, ms(centre) / 1000));
    let faults = faults.collect_vec();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
