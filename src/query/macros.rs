//! The macros that expand in place, and the list of all macros.

use std::ops::Range;

use serde::Serialize;

use super::saved::Query;
use super::step::{Step, parse_seconds};
use super::template::{Kind, Template, check_nesting, check_size};
use super::window::{Window, timestamp};
use crate::error::{Error, Result};

#[derive(Debug, Serialize)]
pub struct Macro {
    pub name: &'static str,
    pub arguments: &'static [&'static str],
    pub description: &'static str,
}

const fn entry(name: &'static str, arguments: &'static [&'static str], description: &'static str) -> Macro {
    Macro { name, arguments, description }
}

const SERIES: &[&str] = &["time", "key", "value"];

pub const MACROS: &[Macro] = &[
    entry("$__timeFilter", &["column"], "The column is in the range, cut to whole seconds."),
    entry("$__timeFilter_ms", &["column"], "The column is in the range, to the millisecond."),
    entry("$__dateFilter", &["column"], "The date is among the range's days in UTC."),
    entry("$__dateTimeFilter", &["date", "time"], "A date filter and a time filter together."),
    entry("$__dt", &["date", "time"], "Short for $__dateTimeFilter."),
    entry("$__timeFrom", &["column"], "The column is at or after the range's start."),
    entry("$__timeTo", &["column"], "The column is at or before the range's end."),
    entry("$__fromTime", &[], "The range's start as a DateTime."),
    entry("$__toTime", &[], "The range's end as a DateTime."),
    entry("$__fromTime_ms", &[], "The range's start as a DateTime64(3)."),
    entry("$__toTime_ms", &[], "The range's end as a DateTime64(3)."),
    entry("$__timeInterval", &["column"], "Buckets of the panel's interval, in whole seconds."),
    entry("$__timeInterval_ms", &["column"], "Buckets of the panel's interval, in milliseconds."),
    entry("$__timeGroup", &["column", "duration"], "Buckets of a fixed length, such as 5m."),
    entry("$__timeStep", &["column", "step"], "Buckets of a step such as 1d, or auto to fit a rollup. Days are local."),
    entry("$__dateStep", &["column", "step"], "The same for a Date column."),
    entry("$__interval", &[], "The panel's interval as text, such as 5m."),
    entry("$__interval_s", &[], "The panel's interval in seconds."),
    entry("$__interval_ms", &[], "The panel's interval in milliseconds."),
    entry("$__conditionalAll", &["condition", "$variable"], "The condition, unless the variable is All or empty."),
    entry("$__adHocFilters", &["'table'"], "After SETTINGS: the tables that ad hoc filters apply to."),
    entry("$__columns", SERIES, "In place of SELECT: one series per key."),
    entry("$__rateColumns", SERIES, "In place of SELECT: one series per key, per second."),
    entry("$__perSecondColumns", SERIES, "In place of SELECT: a counter's growth per second, per key."),
    entry("$__increaseColumns", SERIES, "In place of SELECT: a counter's growth per bucket, per key."),
    entry("$__lttb", &["buckets", "x", "y"], "In place of SELECT: the series thinned to this many points, or auto."),
];

/// SQL without variables and macros.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Expanded {
    pub sql: String,
    /// The tables that `$__adHocFilters` names.
    pub filtered_tables: Vec<String>,
    /// A step in it is automatic, and so depends on the rollups.
    pub automatic_step: bool,
}

/// `step_ms` is the length of an automatic step.
pub(super) fn expand(sql: &str, query: &Query, window: Window, step_ms: i64) -> Result<Expanded> {
    let template = Template::new(sql)?;
    let mut expander = Expander { template: &template, query, window, step_ms, found: Expanded::default() };
    let sql = expander.expand(template.all(), 0)?;
    Ok(Expanded { sql, ..expander.found })
}

struct Expander<'a> {
    template: &'a Template<'a>,
    query: &'a Query,
    window: Window,
    step_ms: i64,
    found: Expanded,
}

impl Expander<'_> {
    fn expand(&mut self, range: Range<usize>, depth: usize) -> Result<String> {
        check_nesting(depth)?;
        let mut sql = String::new();
        // Where the last piece that is not blank starts in `sql`.
        let mut last = 0;
        let mut index = range.start;
        while index < range.end {
            let piece = self.template.pieces[index];
            let start = sql.len();
            index = match piece.kind {
                Kind::Reference if piece.text == "$__adHocFilters" => self.remove_setting(index, &mut sql, last)?,
                Kind::Reference if piece.text.starts_with("$__") => self.write_macro(index, depth, &mut sql)?,
                kind => {
                    sql.push_str(if kind == Kind::Comment && depth > 0 { " " } else { piece.text });
                    index + 1
                }
            };
            if !piece.is_blank() {
                last = start.min(sql.len());
            }
            check_size(sql.len())?;
        }
        Ok(sql)
    }

    fn write_macro(&mut self, index: usize, depth: usize, sql: &mut String) -> Result<usize> {
        let name = self.template.pieces[index].text;
        if let Some(value) = self.constant(name) {
            sql.push_str(&value?);
            return Ok(self.template.after_empty_call(index));
        }
        let (ranges, end) = self.template.call(index)?;
        let mut arguments = Vec::new();
        // No macro takes more than three, and the rest need not be expanded to say so.
        for range in ranges.into_iter().take(4) {
            arguments.push(self.expand(range, depth + 1)?);
        }
        sql.push_str(&self.call(name, &arguments.iter().map(|text| text.trim()).collect::<Vec<_>>())?);
        Ok(end)
    }

    fn constant(&self, name: &str) -> Option<Result<String>> {
        Some(Ok(match name {
            "$__fromTime" => seconds(self.window.from_ms),
            "$__toTime" => seconds(self.window.to_ms),
            "$__fromTime_ms" => milliseconds(self.window.from_ms),
            "$__toTime_ms" => milliseconds(self.window.to_ms),
            "$__table" if !self.query.table.is_empty() => self.query.table.clone(),
            "$__column" if !self.query.column.is_empty() => self.query.column.clone(),
            // These come here when a variable's value holds them.
            _ => return self.window.variable(&name[1..], None, None),
        }))
    }

    fn call(&mut self, name: &str, arguments: &[&str]) -> Result<String> {
        let Window { from_ms, to_ms, interval_ms } = self.window;
        let between = |column: &str, from: String, to: String| format!("{column} >= {from} AND {column} <= {to}");
        let times = |column| between(column, seconds(from_ms), seconds(to_ms));
        let dates = |column| Ok::<_, Error>(between(column, date(from_ms)?, date(to_ms)?));
        Ok(match (&name[3..], arguments) {
            _ if arguments.contains(&"") => return Err(misused(name)),
            ("timeFilter", [column]) => times(column),
            ("timeFilter_ms", [column]) => between(column, milliseconds(from_ms), milliseconds(to_ms)),
            ("dateFilter", [column]) => dates(column)?,
            ("dateTimeFilter" | "dt", [date, time]) => format!("({}) AND ({})", dates(date)?, times(time)),
            ("timeFrom", [column]) => format!("{column} >= {}", seconds(from_ms)),
            ("timeTo", [column]) => format!("{column} <= {}", seconds(to_ms)),
            ("timeInterval", [column]) => Step::Seconds(self.window.interval_seconds()).of_time(column, None)?,
            ("timeInterval_ms", [column]) => {
                format!("toStartOfInterval(toDateTime64({column}, 3), INTERVAL {} millisecond)", interval_ms.max(1))
            }
            ("timeGroup", [column, length]) => Step::Seconds(parse_seconds(length)?).of_time(column, None)?,
            ("timeStep", [column, step @ ..]) if step.len() < 2 => {
                self.step(step)?.of_time(column, self.query.timezone())?
            }
            ("dateStep", [column, step @ ..]) if step.len() < 2 => self.step(step)?.of_date(column),
            _ => return Err(misused(name)),
        })
    }

    fn step(&mut self, argument: &[&str]) -> Result<Step> {
        match argument {
            [step] if !step.trim_matches('\'').eq_ignore_ascii_case("auto") => Step::parse(step),
            _ => {
                self.found.automatic_step = true;
                Ok(Step::automatic(self.step_ms))
            }
        }
    }

    /// The official plugin turns `$__adHocFilters` into a setting. Here the filters become predicates, so the macro
    /// only names their tables, and goes together with its comma or its `SETTINGS`.
    fn remove_setting(&mut self, index: usize, sql: &mut String, last: usize) -> Result<usize> {
        let template = self.template;
        let (tables, end) = template.call(index)?;
        let before = template.previous(index).map(|index| template.pieces[index]);
        let Some(before) = before.filter(|before| !tables.is_empty() && (before.is("SETTINGS") || before.is(",")))
        else {
            return Err(Error::input("Write $__adHocFilters after SETTINGS: SETTINGS $__adHocFilters('table')."));
        };
        let names = tables.into_iter().map(|table| template.text(table).replace(['\'', '"', '`'], ""));
        self.found.filtered_tables.extend(names);
        match template.next(end - 1).filter(|&next| template.pieces[next].is(",")) {
            Some(comma) => Ok(comma + 1),
            None if sql[last..].starts_with(before.text) => {
                sql.truncate(last);
                Ok(end)
            }
            None => Err(Error::input("Name all tables in one $__adHocFilters('first', 'second').")),
        }
    }
}

fn seconds(ms: i64) -> String {
    format!("toDateTime({})", ms.div_euclid(1000))
}

fn milliseconds(ms: i64) -> String {
    format!("fromUnixTimestamp64Milli({ms})")
}

fn date(ms: i64) -> Result<String> {
    Ok(format!("toDate('{}')", timestamp(ms)?.strftime("%Y-%m-%d")))
}

pub(super) fn misused(name: &str) -> Error {
    Error::input(match MACROS.iter().find(|known| known.name.eq_ignore_ascii_case(name)) {
        Some(known) if known.name == name => {
            format!("{name} has the wrong arguments. Write {name}({}).", known.arguments.join(", "))
        }
        Some(known) => format!("The macro {name} is not known. Did you mean {}?", known.name),
        None => format!("The macro {name} is not known."),
    })
}
