//! An aggregating SELECT, taken apart into what is computed below the union of pieces and what above it.

use crate::catalog::{is_stable, spelled_out};
use crate::model::{Axis, Block, Context, Range};
use crate::sql::compose::nth;
use crate::sql::ddl::Definition;
use crate::sql::{Expr, Op};
use crate::time::{Interval, is_open};

pub(super) struct Question<'a> {
    pub(super) block: Block,
    pub(super) table: &'a Definition,
    pub(super) context: Context<'a>,
    /// The conditions that each piece applies.
    pub(super) pushed: Vec<Expr>,
    /// The conditions with a subquery or a dictionary. They are applied once, above the union, over `keys`.
    pub(super) lifted: Vec<Expr>,
    /// What each piece must group by, whatever the measures.
    pub(super) keys: Vec<Expr>,
    /// The block's keys, over `keys`.
    pub(super) group_keys: Vec<Expr>,
}

/// A question's conditions, seen from one time column.
#[derive(Debug, Clone)]
pub(super) struct Timing {
    pub(super) axis: Axis,
    pub(super) range: Range,
    /// The pushed conditions that are not part of the range.
    pub(super) filter: Vec<Expr>,
}

impl<'a> Question<'a> {
    pub(super) fn new(block: Block, table: &'a Definition, context: Context<'a>) -> Self {
        let (pushed, lifted, keys, group_keys) = Default::default();
        let mut question = Self { block, table, context, pushed, lifted, keys, group_keys };
        let mut keys = Vec::new();
        question.group_keys = question.block.keys.iter().map(|key| question.lift(key, &mut keys)).collect();
        let conditions = question.block.filter.iter().filter(|condition| !is_always_true(condition));
        let (pushed, lifted): (Vec<&Expr>, Vec<_>) = conditions.partition(|condition| question.is_stable(condition));
        let lifted = lifted.into_iter().map(|condition| question.lift(condition, &mut keys)).collect();
        let pushed = pushed.into_iter().cloned().collect();
        Self { pushed, lifted, keys, ..question }
    }

    pub(super) fn is_stable(&self, expr: &Expr) -> bool {
        is_stable(expr, self.table, self.context)
    }

    /// Moves the largest parts of an expression that depend on the row alone into `keys`, and refers to them.
    pub(super) fn lift(&self, expr: &Expr, keys: &mut Vec<Expr>) -> Expr {
        expr.replace(&mut |node| {
            let whole = node.as_column().is_some()
                || node.reads_columns() && !has_free_parameter(node, &[]) && self.is_stable(node);
            (whole && !matches!(node.op, Op::Lambda(_))).then(|| nth("_k", place(keys, node)))
        })
    }

    pub(super) fn timing(&self, axis: &Axis) -> Timing {
        let mut timing = Timing { axis: axis.clone(), range: Range::ALL, filter: Vec::new() };
        for condition in &self.pushed {
            if let Some(range) = Range::of(condition, axis, self.context.zone) {
                timing.range = timing.range.intersect(range);
                continue;
            }
            // A column that by default is the time's date tells where to look, but not where rows cannot be.
            if let Some(hint) = Range::of(&spelled_out(condition, self.table, self.context), axis, self.context.zone) {
                timing.range.inner = timing.range.inner.intersect(hint.outer);
            }
            timing.filter.push(condition.clone());
        }
        timing
    }
}

impl Timing {
    /// Where the rows that pass are expected.
    pub(super) fn expected(&self) -> Interval {
        let Range { inner, outer } = self.range;
        let end = |outer, inner| if is_open(outer) { inner } else { outer };
        Interval::new(end(outer.start, inner.start), end(outer.end, inner.end))
    }
}

/// The item's place in a list, to which it is added if it is new.
pub(super) fn place<T: PartialEq + Clone>(list: &mut Vec<T>, item: &T) -> usize {
    list.iter().position(|own| own == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

/// What is left of a condition that a variable set to All has removed.
fn is_always_true(condition: &Expr) -> bool {
    match condition.as_call() {
        Some(("equals", [a, b])) => a.as_integer().is_some() && a == b,
        Some(("or", parts)) => parts.iter().any(is_always_true),
        _ => matches!(condition.as_literal(), Some("1" | "true")),
    }
}

fn has_free_parameter(expr: &Expr, bound: &[String]) -> bool {
    match &expr.op {
        Op::Name(parts) => !bound.contains(&parts[0]),
        Op::Lambda(own) => has_free_parameter(&expr.args[0], &[bound, own].concat()),
        _ => expr.args.iter().any(|arg| has_free_parameter(arg, bound)),
    }
}
