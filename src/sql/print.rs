//! Expressions back into text. Every nested operator gets parentheses, so precedence never matters.

use std::fmt::{self, Write};

use itertools::Itertools;

use super::parse_expr::operator_of;
use super::{Expr, Op, Span, quote};

#[derive(Clone, Copy, Default)]
pub struct Printer<'a> {
    /// The table alias to put before each column, so that no alias in sight can capture it.
    pub qualifier: Option<&'a str>,
    /// Gives the text of a subquery.
    pub subquery: Option<&'a dyn Fn(&Span) -> String>,
}

/// Bare words that ClickHouse may read as something other than a name.
const RESERVED: &str = "all and any array as asc between by case cast desc distinct else end except exists false final \
    format from global group having ilike in inf infinity interval intersect is join like limit nan not null offset on \
    or order prewhere select settings some then top true union using when where window with";

/// Whether it reads as one word without quotes.
pub(super) fn is_word(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// A name, quoted only where it must be.
pub fn name(name: &str) -> String {
    let plain =
        is_word(name) && (name.starts_with('_') || !RESERVED.split(' ').any(|word| word.eq_ignore_ascii_case(name)));
    if plain { name.to_owned() } else { quote::identifier(name) }
}

impl Printer<'_> {
    pub fn print(&self, expr: &Expr) -> String {
        let mut out = String::new();
        self.write(expr, &mut out);
        out
    }

    fn write(&self, expr: &Expr, out: &mut String) {
        match &expr.op {
            Op::Name(parts) => out.push_str(&parts.iter().map(|part| name(part)).join(".")),
            Op::Column(column) => {
                out.extend(self.qualifier.into_iter().flat_map(|table| [table, "."]));
                out.push_str(&name(column));
            }
            Op::SubqueryName(subquery) => out.push_str(&name(subquery)),
            Op::Literal(text) => out.push_str(text),
            Op::Star => out.push('*'),
            Op::Subquery(span) => out.push_str(&self.subquery.map_or_else(|| "(...)".to_owned(), |text| text(span))),
            Op::Lambda(parameters) => {
                let _ = write!(out, "({}) -> ", parameters.iter().map(|parameter| name(parameter)).join(", "));
                self.operand(&expr.args[0], out);
            }
            Op::Alias(alias) => {
                let _ = write!(out, "({} AS {})", self.print(&expr.args[0]), name(alias));
            }
            Op::Window(pieces) => {
                for (arg, piece) in expr.args.iter().zip(pieces) {
                    self.write(arg, out);
                    let _ = write!(out, " {piece}");
                }
            }
            Op::Call { name, params } => self.call(name, params, &expr.args, out),
        }
    }

    fn call(&self, function: &str, params: &[Expr], args: &[Expr], out: &mut String) {
        if let Some(operator) = infix(function, args) {
            for (index, arg) in args.iter().enumerate() {
                if index > 0 {
                    let _ = write!(out, " {operator} ");
                }
                if index > 0 && operator.ends_with("IN") && arg.as_literal().is_some() {
                    self.list("(", std::slice::from_ref(arg), ")", out);
                } else {
                    self.operand(arg, out);
                }
            }
            return;
        }
        match (function, args) {
            ("array", _) => self.list("[", args, "]", out),
            ("tuple", [_, _, ..]) => self.list("(", args, ")", out),
            _ => {
                out.push_str(function);
                if !params.is_empty() {
                    self.list("(", params, ")", out);
                }
                self.list("(", args, ")", out);
            }
        }
    }

    fn operand(&self, expr: &Expr, out: &mut String) {
        let compound = match expr.as_call() {
            Some((function, args)) => function == "not" || infix(function, args).is_some(),
            None => matches!(expr.op, Op::Lambda(_)),
        };
        if compound { self.list("(", std::slice::from_ref(expr), ")", out) } else { self.write(expr, out) }
    }

    fn list(&self, open: &str, items: &[Expr], close: &str, out: &mut String) {
        out.push_str(open);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                out.push_str(", ");
            }
            self.write(item, out);
        }
        out.push_str(close);
    }
}

fn infix(function: &str, args: &[Expr]) -> Option<&'static str> {
    let fits = args.len() == 2 || (args.len() > 2 && matches!(function, "and" | "or"));
    operator_of(function).filter(|_| fits)
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::default().print(self))
    }
}

/// The name that ClickHouse gives to a select item as written, where that is certain.
pub fn result_name(expr: &Expr) -> Option<String> {
    let list = |items: &[Expr]| items.iter().map(result_name).collect::<Option<Vec<_>>>().map(|names| names.join(", "));
    match &expr.op {
        Op::Alias(name) | Op::Column(name) => Some(name.clone()),
        Op::Name(parts) => Some(parts.join(".")),
        Op::Literal(text) => Some(text.strip_suffix(".0").map_or_else(|| text.clone(), |whole| format!("{whole}."))),
        Op::Call { name, params } => {
            let params = if params.is_empty() { String::new() } else { format!("({})", list(params)?) };
            let args = if expr.args == [Expr::leaf(Op::Star)] { String::new() } else { list(&expr.args)? };
            Some(format!("{name}{params}({args})"))
        }
        _ => None,
    }
}
