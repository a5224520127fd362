//! Printing a plan into the user's text.
//!
//! ```sql
//! SELECT site, avg(v) AS mean FROM raw WHERE ts >= a AND ts <= b GROUP BY site ORDER BY mean LIMIT 5
//! ```
//! becomes
//! ```sql
//! SELECT _k0 AS site, avgMerge(_m0) AS mean FROM (
//!   SELECT site AS _k0, state AS _m0 FROM hourly WHERE hour >= x AND hour < y
//!   UNION ALL
//!   SELECT site AS _k0, avgState(v) AS _m0 FROM raw WHERE ts >= a AND ts <= b AND (ts < x OR ts >= y) GROUP BY _k0
//! ) GROUP BY _k0 ORDER BY mean LIMIT 5
//! ```

use std::collections::HashSet;

use itertools::Itertools;

use super::binding::Binding;
use super::question::{Question, Timing};
use super::recipe::Recipe;
use crate::catalog::Rollup;
use crate::model::depends_on_rows;
use crate::reason::{Code, Reason};
use crate::sql::compose::{Composed, numbered, union};
use crate::sql::print::{self, Printer};
use crate::sql::select::{Select, Statement};
use crate::sql::splice::Splice;
use crate::sql::{Expr, Op, Span};
use crate::time::{Interval, Intervals};

/// The pieces under a block.
pub(super) struct Pieces<'a> {
    pub(super) question: &'a Question<'a>,
    pub(super) timing: &'a Timing,
    pub(super) recipe: &'a Recipe,
    pub(super) rollups: Vec<(&'a Rollup, &'a Binding, &'a Intervals)>,
    /// Raw serves the rest of this.
    pub(super) scope: Scope,
    pub(super) printer: Printer<'a>,
}

pub(super) enum Scope {
    /// The user's own range, less some periods that come from elsewhere.
    RangeWithout(Intervals),
    /// Some whole seconds inside the range.
    Only(Interval),
}

impl Pieces<'_> {
    /// The conditions on raw, or `None` if nothing is left for it. The user's own bounds stay as they are written.
    fn raw_filter(&self) -> Option<Vec<Expr>> {
        let served: Intervals = self.rollups.iter().flat_map(|(_, _, periods)| periods.iter()).collect();
        let (conditions, rest, needed) = match &self.scope {
            Scope::RangeWithout(elsewhere) => {
                let rest = Intervals::from(Interval::ALL).without(&served).without(elsewhere);
                let outer = self.timing.range.outer;
                (&self.question.pushed, rest.iter().filter(|part| part.overlaps(outer)).collect(), !outer.is_empty())
            }
            Scope::Only(period) => (&self.timing.filter, Intervals::from(*period).without(&served), true),
        };
        (needed && !rest.is_empty()).then(|| conditions.iter().cloned().chain(self.timing.axis.within(&rest)).collect())
    }

    fn over_raw(&self, keys: &[Expr], values: Vec<(String, Expr)>) -> Option<String> {
        let (keys, from) = (numbered("_k", keys.iter().cloned()), self.question.table.name.sql());
        Some(Composed { keys, values, from, filter: self.raw_filter()?, grouped: true }.print(self.printer))
    }

    /// One SELECT for each table, of the recipe's keys and partial results.
    pub(super) fn partial(&self) -> Vec<String> {
        let stored = |&(rollup, binding, periods): &(&Rollup, &Binding, &Intervals)| {
            // Shards merge their states before they send them.
            let grouped = rollup.store.cluster.is_some();
            let partial = |(stored, (_, storage)): (&Expr, &(_, crate::catalog::Storage))| match grouped {
                true => storage.regroup(stored.clone()),
                false => stored.clone(),
            };
            let select = Composed {
                keys: numbered("_k", binding.keys.iter().cloned()),
                values: numbered("_m", binding.partials.iter().zip(&self.recipe.partials).map(partial)),
                from: rollup.store.table.sql(),
                filter: rollup.stored_time.within(periods).into_iter().chain(binding.filter.iter().cloned()).collect(),
                grouped,
            };
            select.print(self.printer)
        };
        let partials = self.recipe.partials.iter().map(|(aggregate, storage)| storage.from_rows(aggregate));
        self.rollups.iter().map(stored).chain(self.over_raw(&self.recipe.keys, numbered("_m", partials))).collect()
    }

    /// The partial results, in one row for each key.
    pub(super) fn merged(&self) -> Option<String> {
        if self.rollups.is_empty() {
            return self.partial().pop();
        }
        let partials = self
            .recipe
            .partials
            .iter()
            .enumerate()
            .map(|(index, (_, storage))| storage.regroup(crate::sql::compose::nth("_m", index)));
        Some(self.regrouped(self.recipe.keys.len(), numbered("_n", partials)))
    }

    /// The block's own keys and finished aggregates. `None` if there is nothing to read.
    pub(super) fn finished(&self) -> Option<String> {
        if self.rollups.is_empty() {
            return self.over_raw(&self.question.keys, numbered("_f", self.question.block.aggregates.iter().cloned()));
        }
        Some(self.regrouped(self.question.keys.len(), numbered("_f", self.recipe.finals.iter().cloned())))
    }

    fn regrouped(&self, keys: usize, values: Vec<(String, Expr)>) -> String {
        let keys = numbered("_k", (0..keys).map(|index| crate::sql::compose::nth("_k", index)));
        Composed { keys, values, from: union(self.partial()), filter: Vec::new(), grouped: true }.sql()
    }
}

/// The edits that make a block read `input`, with `finals` for its aggregates.
pub(super) fn edits(
    statement: &Statement,
    index: usize,
    question: &Question,
    (input, finals): (String, &[Expr]),
    splice: &Splice,
) -> Result<Vec<(Span, String)>, Reason> {
    let (select, block) = (&statement.selects[index], &question.block);
    let subquery = |span: &Span| splice.render(span);
    let printer = Printer { qualifier: None, subquery: Some(&subquery) };
    let rewritten = |expr: &Expr| {
        let replaced = above(expr, question, finals);
        match replaced.columns().first() {
            Some(column) => {
                Err(Code::UnsupportedSql.because(format!("{column} is neither grouped by nor aggregated.")))
            }
            None => Ok(printer.print(&replaced)),
        }
    };
    let filter = Expr::all(question.lifted.iter().cloned()).map(|filter| format!(" WHERE {}", printer.print(&filter)));
    let mut edits = vec![(select.input.clone(), format!("FROM {input}{} ", filter.unwrap_or_default()))];
    let varies = |expr: &Expr| depends_on_rows(expr, question.context.functions);
    for item in block.items.iter().filter(|item| varies(&item.expr)) {
        let alias = item.name.as_ref().map(|name| format!(" AS {}", print::name(name)));
        edits.push((item.span.clone(), format!(" {}{} ", rewritten(&item.expr)?, alias.unwrap_or_default())));
    }
    for slot in block.later.iter().filter(|slot| varies(&slot.expr)) {
        edits.push((slot.span.clone(), format!(" {} ", rewritten(&slot.expr)?)));
    }
    if !block.row_aliases.is_empty() {
        let kept = select.with_items.iter().filter(|(name, _)| !block.row_aliases.contains(name));
        let kept = kept.map(|(_, span)| splice.render(span)).join(", ");
        edits.push((select.with_clause.clone(), if kept.is_empty() { kept } else { format!("WITH {kept} ") }));
    }
    // Padding keeps an edit from running into a word, and is dropped where the text has its own.
    let is_word = |c: char| c.is_alphanumeric() || "_`\"'".contains(c);
    for (span, text) in &mut edits {
        let start = if statement.text[..span.start].ends_with(is_word) { text.as_str() } else { text.trim_start() };
        *text = if statement.text[span.end..].starts_with(is_word) { start } else { start.trim_end() }.to_owned();
    }
    // After a comma, ClickHouse takes `FROM (` for a call.
    edits.extend(select.trailing_comma.clone().map(|comma| (comma, " ".to_owned())));
    Ok(edits)
}

/// An expression of the grouped rows, in terms of the columns of the union.
fn above(expr: &Expr, question: &Question, finals: &[Expr]) -> Expr {
    let block = &question.block;
    expr.replace(&mut |node| {
        if let Op::Window(_) = node.op {
            let own = |call: &Expr| Expr {
                op: call.op.clone(),
                args: call.args.iter().map(|arg| above(arg, question, finals)).collect(),
            };
            let args = node
                .args
                .iter()
                .enumerate()
                .map(|(at, arg)| if at == 0 { own(arg) } else { above(arg, question, finals) });
            return Some(Expr { op: node.op.clone(), args: args.collect() });
        }
        let key = || block.keys.iter().position(|key| key == node).map(|at| question.group_keys[at].clone());
        block.aggregates.iter().position(|call| call == node).map(|at| finals[at].clone()).or_else(key)
    })
}

/// Refuses a block whose rewriting could change what a name means, in it or in another SELECT.
pub(super) fn check_names(statement: &Statement, index: usize, question: &Question) -> Result<(), Reason> {
    let is_ours = |name: &str| {
        name.strip_prefix('_')
            .and_then(|rest| rest.strip_prefix(['k', 'm', 'n', 'f', 'x']))
            .is_some_and(|rest| rest.parse::<u8>().is_ok())
    };
    let select = &statement.selects[index];
    let changed = Err(Code::UnsupportedSql.because("A rewrite would change what one of the query's names means."));
    if loses_inner_alias(select, question) {
        return changed;
    }
    for (other, inner) in statement.selects.iter().enumerate() {
        let sees = other != index && statement.scopes(other).any(|scope| std::ptr::eq(scope, select));
        let clashes = |node: &Expr| match &node.op {
            Op::Alias(name) => is_ours(name),
            _ => node.as_name().is_some_and(|name| {
                is_ours(name) || sees && question.block.row_aliases.iter().any(|alias| alias == name)
            }),
        };
        if inner.expressions().any(|expr| expr.contains(&clashes))
            || inner.with_items.iter().any(|(name, _)| is_ours(name))
        {
            return changed;
        }
    }
    Ok(())
}

/// Whether an alias inside an expression, as in `sum(v) * (8 AS bits)`, is used by text that is kept as it is.
fn loses_inner_alias(select: &Select, question: &Question) -> bool {
    let (block, mut inner) = (&question.block, HashSet::new());
    let below_items = select.items.iter().flat_map(|item| &item.expr.args);
    for expr in below_items.chain(select.expressions().skip(select.items.len())) {
        expr.visit(&mut |node| inner.extend(if let Op::Alias(name) = &node.op { Some(name.as_str()) } else { None }));
    }
    if inner.is_empty() {
        return false;
    }
    let resolved = block.items.iter().map(|item| (&item.span, &item.expr));
    let resolved = resolved.chain(block.later.iter().map(|slot| (&slot.span, &slot.expr)));
    let constant = resolved.filter(|(_, expr)| !depends_on_rows(expr, question.context.functions));
    let constant: HashSet<&Span> = constant.map(|(span, _)| span).collect();
    let slots = select.items.iter().chain(select.group_keys()).chain(&select.order_keys).chain(&select.after_grouping);
    let with = select.with_aliases.iter().filter(|(name, _)| !block.row_aliases.contains(name)).map(|(_, expr)| expr);
    let mut kept = slots.filter(|slot| constant.contains(&slot.span)).map(|slot| &slot.expr).chain(with);
    kept.any(|expr| expr.contains(&|node| node.as_name().is_some_and(|name| inner.contains(name))))
}
