//! The macros that stand in place of `SELECT` and write the rest of the statement.
//!
//! `$__columns(ts, site, count()) FROM ev WHERE ok` becomes
//! `SELECT $__timeInterval(ts) AS t, toString(site) AS metric, count() AS value FROM ev
//! WHERE $__timeFilter(ts) AND (ok) GROUP BY t, metric ORDER BY t, metric`.

use std::ops::Range;

use itertools::Itertools;

use super::macros::misused;
use super::template::{Kind, Template, is_word};
use super::window::Window;
use crate::error::{Error, Result};

const NAMES: [&str; 5] = ["$__columns", "$__rateColumns", "$__perSecondColumns", "$__increaseColumns", "$__lttb"];

pub(super) fn expand(sql: String, window: Window) -> Result<String> {
    if !NAMES.iter().any(|name| sql.contains(name)) {
        return Ok(sql);
    }
    let template = Template::new(&sql)?;
    let mut calls = template.all().filter(|&index| NAMES.contains(&template.pieces[index].text));
    let Some(index) = calls.next() else { return Ok(sql.clone()) };
    let name = template.pieces[index].text;
    if let Some(second) = calls.next() {
        let second = template.pieces[second].text;
        return Err(Error::input(format!("A query can have one statement macro, but this has {name} and {second}.")));
    }
    if !template.top_level(template.all()).contains(&index) {
        return Err(Error::input(format!("{name} writes the whole statement, so it cannot stand in a subquery.")));
    }
    let (arguments, end) = template.call(index)?;
    let arguments = arguments.into_iter().map(|range| Aliased::new(&template, range));
    let Some(arguments) = arguments.collect_array().filter(|all| all.iter().all(|one| !one.expression.is_empty()))
    else {
        return Err(misused(name));
    };
    let tail = Tail::new(&template, end, name)?;
    let statement = if name == "$__lttb" { lttb(arguments, &tail, window)? } else { series(name, arguments, &tail)? };
    Ok(template.pieces[..index].iter().map(|piece| piece.text).chain([statement.as_str()]).collect())
}

struct Aliased {
    expression: String,
    alias: Option<String>,
}

impl Aliased {
    fn new(template: &Template, range: Range<usize>) -> Self {
        let keyword = template.top_level(range.clone()).skip(1).filter(|&index| template.pieces[index].is("AS")).last();
        Self {
            expression: template.text(range.start..keyword.unwrap_or(range.end)),
            alias: keyword.map(|keyword| template.text(keyword + 1..range.end)),
        }
    }

    fn written(&self) -> String {
        [&self.expression].into_iter().chain(&self.alias).join(" AS ")
    }

    /// The alias, else the column's own name, else `fallback`.
    fn name<'a>(&'a self, fallback: &'a str) -> &'a str {
        let is_column = self.expression.chars().all(is_word) && !self.expression.starts_with(char::is_numeric);
        self.alias.as_deref().unwrap_or(if is_column { &self.expression } else { fallback })
    }
}

/// The clauses after the macro, each with its keyword, or empty. `PREWHERE` and joins belong to `from`.
struct Tail {
    from: String,
    filter: String,
    group: String,
    having: String,
    order: String,
    limit: String,
    settings: String,
}

impl Tail {
    fn new(template: &Template, start: usize, name: &str) -> Result<Self> {
        const KEYWORDS: [&str; 7] = ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "SETTINGS"];
        let piece = |index: Option<usize>| index.map(|index| template.pieces[index]);
        let end = template.top_level(start..template.pieces.len()).find(|&index| template.pieces[index].is(";"));
        if end.and_then(|end| template.pieces[end..].iter().find(|piece| !piece.is_blank() && !piece.is(";"))).is_some()
        {
            return Err(Error::input(format!("Nothing may follow the statement that {name} writes.")));
        }
        let end = end.unwrap_or(template.pieces.len());
        if !piece(template.next(start - 1)).is_some_and(|first| first.is("FROM")) {
            return Err(Error::input(format!("{name}(...) must be followed by FROM and a table.")));
        }
        let mut starts: Vec<(usize, usize)> = Vec::new();
        for index in template.top_level(start..end).filter(|&index| template.pieces[index].kind == Kind::Word) {
            let Some(clause) = KEYWORDS.iter().position(|keyword| template.pieces[index].is(keyword)) else { continue };
            let lacks_by = matches!(KEYWORDS[clause], "GROUP" | "ORDER")
                && !piece(template.next(index)).is_some_and(|next| next.is("BY"));
            let is_field = piece(template.previous(index)).is_some_and(|before| before.is("."));
            if lacks_by || is_field || starts.iter().any(|&(seen, _)| seen == clause) {
                continue;
            }
            if let Some(&(later, _)) = starts.last().filter(|&&(last, _)| last > clause) {
                let (first, second) = (KEYWORDS[clause], KEYWORDS[later]);
                return Err(Error::input(format!("After {name}, {first} must come before {second}.")));
            }
            starts.push((clause, index));
        }
        let mut clauses: [String; 7] = Default::default();
        for ((clause, from), (_, to)) in starts.into_iter().chain([(0, end)]).tuple_windows() {
            clauses[clause] = template.text(from..to);
        }
        let [from, filter, group, having, order, limit, settings] = clauses;
        Ok(Self { from, filter, group, having, order, limit, settings })
    }

    fn rows(&self, time: &str) -> String {
        let condition = self.filter.get("WHERE".len()..).map(|condition| format!(" AND ({})", condition.trim()));
        format!("{} WHERE $__timeFilter({time}){}", self.from, condition.unwrap_or_default())
    }

    fn order_or(&self, columns: &str) -> String {
        if self.order.is_empty() { format!("ORDER BY {columns}") } else { self.order.clone() }
    }
}

fn sentence(parts: &[&str]) -> String {
    parts.iter().filter(|part| !part.is_empty()).join(" ")
}

fn series(name: &str, [time, key, value]: [Aliased; 3], tail: &Tail) -> Result<String> {
    if !tail.group.is_empty() {
        return Err(Error::input(format!("{name} groups by time and key itself. Remove the GROUP BY.")));
    }
    let (time, label, measure) = (time.written(), key.alias.as_deref().unwrap_or("metric"), &value.expression);
    // The first bucket of a series has no bucket before it, so no time has elapsed.
    let elapsed = "(t - lagInFrame(t, 1, t) OVER w)";
    let growth = format!("(max({measure}) - lagInFrame(max({measure}), 1, max({measure})) OVER w)");
    let number = match name {
        "$__columns" => measure.clone(),
        "$__rateColumns" => format!("if({elapsed} = 0, nan, ({measure}) / {elapsed})"),
        "$__perSecondColumns" => format!("if({elapsed} = 0 OR {growth} < 0, nan, {growth} / {elapsed})"),
        _ => format!("if({elapsed} = 0 OR {growth} < 0, nan, toFloat64{growth})"),
    };
    let window = format!("WINDOW w AS (PARTITION BY {label} ORDER BY t ASC ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)");
    Ok(sentence(&[
        &format!("SELECT $__timeInterval({time}) AS t, toString({}) AS {label},", key.expression),
        &format!("{number} AS {}", value.alias.as_deref().unwrap_or("value")),
        &tail.rows(&time),
        &format!("GROUP BY t, {label}"),
        &tail.having,
        if name == "$__columns" { "" } else { &window },
        &tail.order_or(&format!("t, {label}")),
        &tail.limit,
        &tail.settings,
    ]))
}

fn lttb([buckets, x, y]: [Aliased; 3], tail: &Tail, window: Window) -> Result<String> {
    let buckets = match buckets.written() {
        auto if auto.eq_ignore_ascii_case("auto") => (window.length_ms() / window.interval_ms.max(1000)).max(1),
        number => number.parse().ok().filter(|&buckets| buckets > 0).ok_or_else(|| {
            Error::input(format!("The first argument of $__lttb is {number}, but must be auto or a number above 0."))
        })?,
    };
    let (x_name, y_name) = (x.name("x"), y.name("y"));
    let rows = tail.rows(&x.expression);
    let points = if tail.group.is_empty() {
        let select = format!("SELECT arrayJoin(lttb({buckets})({}, {})) AS point", x.written(), y.written());
        sentence(&[&select, &rows, &tail.having, &tail.order, &tail.limit, &tail.settings])
    } else {
        // lttb is an aggregate itself, so the grouping has to happen beneath it.
        let column = |of: &Aliased, name| [of.expression.as_str(), name].into_iter().dedup().join(" AS ");
        let select = format!("SELECT {}, {}", column(&x, x_name), column(&y, y_name));
        let order = tail.order_or(x_name);
        let groups = sentence(&[&select, &rows, &tail.group, &tail.having, &order, &tail.limit, &tail.settings]);
        format!("SELECT arrayJoin(lttb({buckets})({x_name}, {y_name})) AS point FROM ({groups})")
    };
    Ok(format!("SELECT point.1 AS {x_name}, point.2 AS {y_name} FROM ({points}) ORDER BY {x_name}"))
}
