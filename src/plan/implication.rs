//! Whether one filter lets through only rows that another does. `false` means only that it could not be shown.

use std::cmp::Ordering;

use crate::sql::Expr;
use crate::sql::ddl::Definition;

pub(super) fn implies(given: &[Expr], wanted: &Expr, table: &Definition) -> bool {
    match wanted.as_call() {
        _ if given.contains(wanted) => true,
        Some(("and", parts)) => parts.iter().all(|part| implies(given, part, table)),
        Some(("or", parts)) if parts.iter().any(|part| implies(given, part, table)) => true,
        _ => given.iter().any(|one| match one.as_call() {
            Some(("or", parts)) => parts.iter().all(|part| implies(&part.clone().conjuncts(), wanted, table)),
            _ => Test::of(one).is_some_and(|one| one.implies(wanted, table)),
        }),
    }
}

/// A comparison of an expression with literals.
struct Test<'a> {
    subject: &'a Expr,
    kind: Kind<'a>,
}

enum Kind<'a> {
    OneOf(&'a [Expr]),
    NoneOf(&'a [Expr]),
    /// The side of the limit on which values lie, and whether the limit itself passes.
    Beyond(Ordering, f64, bool),
}

/// Numbers that a float holds exactly enough to be compared.
fn number(literal: &Expr) -> Option<f64> {
    literal.as_number().filter(|number| number.abs() < 1e15)
}

impl<'a> Test<'a> {
    fn of(expr: &'a Expr) -> Option<Self> {
        let (function, [left, right]) = expr.as_call()? else { return None };
        let flipped = left.as_literal().is_some() && !matches!(function, "in" | "notIn");
        let (subject, value) = if flipped { (right, left) } else { (left, right) };
        let listed = matches!(function, "in" | "notIn") && matches!(value.function(), Some("tuple" | "array"));
        let values = if listed { &value.args } else { std::slice::from_ref(value) };
        let beyond = |side: Ordering, inclusive| {
            Some(Kind::Beyond(if flipped { side.reverse() } else { side }, number(value)?, inclusive))
        };
        let kind = match function {
            // Beside a tuple, a list of literals is one value.
            _ if matches!(subject.function(), Some("tuple" | "array")) => return None,
            _ if !values.iter().all(|value| value.as_literal().is_some_and(|text| text != "NULL")) => return None,
            "equals" | "in" => Kind::OneOf(values),
            "notEquals" | "notIn" => Kind::NoneOf(values),
            "greater" => beyond(Ordering::Greater, false)?,
            "greaterOrEquals" => beyond(Ordering::Greater, true)?,
            "less" => beyond(Ordering::Less, false)?,
            "lessOrEquals" => beyond(Ordering::Less, true)?,
            _ => return None,
        };
        Some(Self { subject, kind })
    }

    fn implies(&self, wanted: &Expr, table: &Definition) -> bool {
        if let Some(("isNotNull", [subject])) = wanted.as_call() {
            return subject == self.subject && !matches!(self.kind, Kind::NoneOf(_));
        }
        let Some(wanted) = Test::of(wanted).filter(|wanted| wanted.subject == self.subject) else { return false };
        // Two spellings can be one UUID or one date, and `IN` rounds a literal to a float's type where `=` does not.
        let data_type =
            self.subject.as_column().and_then(|name| table.column(name)).map(|column| column.data_type.base());
        let is_text = data_type.as_ref().is_some_and(|own| own.name == "String" || own.name.starts_with("Enum"));
        let is_exact = data_type.as_ref().is_some_and(|own| own.integer_bits().is_some());
        let differ = |a: &Expr, b: &Expr| match (a.as_string(), b.as_string(), a.as_integer(), b.as_integer()) {
            (Some(a), Some(b), ..) => is_text && a != b,
            (.., Some(a), Some(b)) => is_exact && a != b,
            _ => false,
        };
        let passes = |value: f64, side, limit: f64, inclusive: bool| {
            value.partial_cmp(&limit) == Some(side) || inclusive && value == limit
        };
        let same = |value: &Expr, among: &[Expr]| {
            among.contains(value) && (value.as_number().is_none() || value.as_integer().is_some())
        };
        match (&self.kind, &wanted.kind) {
            (Kind::OneOf(own), Kind::OneOf(allowed)) => own.iter().all(|value| same(value, allowed)),
            (Kind::OneOf(own), Kind::NoneOf(banned)) => {
                own.iter().all(|value| banned.iter().all(|other| differ(value, other)))
            }
            (Kind::NoneOf(own), Kind::NoneOf(banned)) => banned.iter().all(|value| same(value, own)),
            (Kind::OneOf(own), &Kind::Beyond(side, limit, inclusive)) => own.iter().all(|value| {
                value.as_integer().and(number(value)).is_some_and(|value| passes(value, side, limit, inclusive))
            }),
            (&Kind::Beyond(side, own, own_inclusive), &Kind::Beyond(wanted_side, limit, inclusive)) => {
                side == wanted_side && passes(own, side, limit, inclusive || !own_inclusive)
            }
            _ => false,
        }
    }
}
