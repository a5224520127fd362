//! Which numbers of a result name a group, such as an HTTP status, and which measure it. Only the SQL can tell.

use super::frame::Field;
use crate::clickhouse::Kind;
use crate::sql::select::{Grouping, Select, SourceKind};
use crate::sql::{self, Expr, Op};

/// The positions of the numeric GROUP BY keys; none, if no number would be left as a value.
pub(super) fn numeric(sql: &str, fields: &[Field]) -> Vec<usize> {
    let numbers: Vec<usize> = (0..fields.len()).filter(|&position| fields[position].kind == Kind::Number).collect();
    let Some(statement) = (numbers.len() > 1).then(|| sql::parse(sql).ok()).flatten() else { return Vec::new() };
    let is_key = |&position: &usize| match statement.selects.first() {
        Some(top) if !top.items.iter().any(|item| item.expr.op == Op::Star) => is_key_at(&statement.selects, position),
        _ => is_key_named(&statement.selects, &fields[position].name),
    };
    let keys: Vec<usize> = numbers.iter().copied().filter(is_key).collect();
    if keys.len() < numbers.len() { keys } else { Vec::new() }
}

/// `selects` begins with the one in question; those inside it follow.
fn is_key_at(selects: &[Select], position: usize) -> bool {
    let Some(item) = selects[0].items.get(position).map(|item| &item.expr) else { return false };
    match &selects[0].grouping {
        Grouping::Keys(keys) => keys.iter().any(|key| {
            key.expr.as_integer() == Some(position as i64 + 1)
                || unaliased(&key.expr) == unaliased(item)
                || name(&key.expr).is_some_and(|key| name(item) == Some(key))
        }),
        Grouping::All => name(unaliased(item)).is_some(),
        Grouping::None => name(unaliased(item)).is_some_and(|name| is_key_named(source(selects), name)),
        Grouping::Sets => false,
    }
}

fn is_key_named(selects: &[Select], wanted: &str) -> bool {
    let Some(select) = selects.first() else { return false };
    match select.items.iter().position(|item| name(&item.expr) == Some(wanted)) {
        Some(position) => is_key_at(selects, position),
        None => is_key_named(source(selects), wanted),
    }
}

/// From the subquery that the first SELECT reads, if it reads nothing else.
fn source(selects: &[Select]) -> &[Select] {
    let [source] = &selects[0].sources[..] else { return &[] };
    let first_inside = match &source.kind {
        SourceKind::Subquery => {
            selects.iter().position(|s| s.items.iter().any(|i| source.span.contains(&i.span.start)))
        }
        SourceKind::Named { database: None, name } if selects[0].with_queries == [name.as_str()] => Some(1),
        _ => None,
    };
    first_inside.map_or(&[], |first| &selects[first..])
}

fn unaliased(expr: &Expr) -> &Expr {
    match (&expr.op, &expr.args[..]) {
        (Op::Alias(_), [inner]) => inner,
        _ => expr,
    }
}

fn name(expr: &Expr) -> Option<&str> {
    match &expr.op {
        Op::Alias(name) => Some(name),
        Op::Name(parts) => parts.last().map(String::as_str),
        _ => None,
    }
}
