//! One SELECT over one table, with every name resolved.

use itertools::Itertools;

use super::names::Names;
use super::{Context, Functions, Purity};
use crate::reason::{Code, Reason};
use crate::sql::ddl::Definition;
use crate::sql::select::{Grouping, Select, Slot, Statement};
use crate::sql::{Expr, Op, Span, print};

#[derive(Debug, Clone)]
pub struct Block {
    pub items: Vec<Item>,
    /// The conditions of PREWHERE and WHERE.
    pub filter: Vec<Expr>,
    /// What rows are grouped by: the keys of GROUP BY, or what DISTINCT looks at.
    pub keys: Vec<Expr>,
    /// Each call of an aggregate function, once.
    pub aggregates: Vec<Expr>,
    /// The expressions after WHERE, apart from those that only name or number an item.
    pub later: Vec<Slot>,
    /// The aliases of the WITH clause that depend on the rows.
    pub row_aliases: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Item {
    /// The name of the result's column, where that is certain.
    pub name: Option<String>,
    pub expr: Expr,
    pub span: Span,
}

impl Block {
    /// Reads the SELECT at `index`, whose source is `table`.
    pub fn read(statement: &Statement, index: usize, table: &Definition, context: Context) -> Result<Self, Reason> {
        let select = &statement.selects[index];
        check_shape(select)?;
        let mut names = Names::new(table, context);
        names.enter(statement, index)?;

        let mut items = Vec::new();
        for slot in &select.items {
            let expr = names.resolve(&slot.expr)?;
            let name = match (&slot.expr.op, expr.as_column()) {
                (Op::Name(parts), Some(column)) if parts.len() > 1 => Some(column.to_owned()),
                _ => print::result_name(&slot.expr),
            };
            items.push(Item { name, expr, span: slot.span.clone() });
        }
        let (filter, keys, aggregates, later, row_aliases) = Default::default();
        let mut block = Self { items, filter, keys, aggregates, later, row_aliases };
        for (name, expr) in &select.with_aliases {
            if names.resolve(expr).ok().is_none_or(|expr| depends_on_rows(&expr, context.functions)) {
                block.row_aliases.push(name.clone());
            }
        }
        for slot in select.prewhere.iter().chain(&select.filter) {
            block.filter.extend(names.resolve(&slot.expr)?.conjuncts());
        }

        let group_keys = select.group_keys();
        for (position, slot) in group_keys.iter().chain(&select.order_keys).chain(&select.after_grouping).enumerate() {
            let numbered = slot.expr.as_integer().filter(|_| position < group_keys.len() + select.order_keys.len());
            let expr = match numbered {
                Some(number) => block.item_at(number)?.clone(),
                None => names.resolve(&slot.expr)?,
            };
            let is_alias =
                |name| select.items.iter().any(|item| matches!(&item.expr.op, Op::Alias(own) if own == name));
            if position < group_keys.len() {
                block.keys.push(expr.clone());
            }
            if numbered.is_none() && !slot.expr.as_name().is_some_and(is_alias) {
                block.later.push(Slot { span: slot.span.clone(), expr });
            }
        }
        block.find_aggregates(context.functions)?;
        block.find_implicit_keys(select, context.functions);
        Ok(block)
    }

    /// Resolves an expression that stands alone, such as a column's default or a part of a key.
    pub fn expression(expr: &Expr, table: &Definition, context: Context) -> Result<Expr, Reason> {
        Names::new(table, context).resolve(expr)
    }

    pub fn is_aggregating(&self) -> bool {
        !self.keys.is_empty() || !self.aggregates.is_empty()
    }

    /// The select list and everything after WHERE.
    pub fn outputs(&self) -> impl Iterator<Item = &Expr> {
        self.items.iter().map(|item| &item.expr).chain(self.later.iter().map(|slot| &slot.expr))
    }

    /// Refuses a function whose result a rewrite could change.
    pub fn check_purity(&self, functions: &Functions) -> Result<(), Reason> {
        let mut opaque = None;
        for expr in self.outputs().chain(&self.filter) {
            expr.visit(&mut |node| opaque = opaque.or((functions.of_node(node) == Purity::Opaque).then_some(node)));
        }
        opaque.map_or(Ok(()), |node| {
            let name = node.function().unwrap_or("*");
            Err(Code::UnsupportedFunction.because(format!("{name} may depend on more than its arguments.")))
        })
    }

    fn item_at(&self, number: i64) -> Result<&Expr, Reason> {
        let index = if number < 0 { self.items.len() as i64 + number } else { number - 1 };
        let item = usize::try_from(index).ok().and_then(|index| self.items.get(index));
        item.map(|item| &item.expr).ok_or_else(|| Code::UnsupportedSql.because(format!("There is no item {number}.")))
    }

    fn find_aggregates(&mut self, functions: &Functions) -> Result<(), Reason> {
        let mut calls = Vec::new();
        self.outputs().for_each(|expr| aggregate_calls(expr, functions, &mut calls));
        let mut rowwise = calls.iter().flat_map(|call| &call.args).chain(&self.filter).chain(&self.keys);
        if rowwise.any(|expr| is_after_grouping(expr, functions)) {
            return Err(Code::UnsupportedSql.because("An aggregate stands where rows are not grouped yet."));
        }
        self.aggregates = calls.into_iter().unique().cloned().collect();
        Ok(())
    }

    fn find_implicit_keys(&mut self, select: &Select, functions: &Functions) {
        let mut keys = Vec::new();
        if matches!(select.grouping, Grouping::All) {
            self.items.iter().for_each(|item| rowwise_parts(&item.expr, functions, &mut keys));
        } else if select.distinct && !self.is_aggregating() && !self.outputs().any(|e| is_after_grouping(e, functions))
        {
            keys.extend(self.outputs());
        }
        let keys: Vec<Expr> = keys.into_iter().unique().cloned().collect();
        self.keys.extend(keys);
    }
}

fn check_shape(select: &Select) -> Result<(), Reason> {
    let problem = match select.sources.as_slice() {
        _ if select.array_join => "It uses ARRAY JOIN.",
        _ if matches!(select.grouping, Grouping::Sets) => "It uses GROUPING SETS.",
        [only] if only.modified => "It reads with FINAL or SAMPLE.",
        [_] => return Ok(()),
        _ => "It joins rows before it groups them.",
    };
    Err(Code::UnsupportedSql.because(problem))
}

pub fn depends_on_rows(expr: &Expr, functions: &Functions) -> bool {
    expr.reads_columns() || is_after_grouping(expr, functions)
}

fn is_after_grouping(expr: &Expr, functions: &Functions) -> bool {
    expr.contains(&|node| matches!(node.op, Op::Window(_)) || functions.is_aggregate_call(node))
}

/// The outermost calls that aggregate rows. A window's own function runs over groups, so it is not one.
fn aggregate_calls<'a>(expr: &'a Expr, functions: &Functions, calls: &mut Vec<&'a Expr>) {
    if functions.is_aggregate_call(expr) {
        return calls.push(expr);
    }
    let (window_args, own) = match expr.op {
        Op::Window(_) => (expr.args[0].args.as_slice(), &expr.args[1..]),
        _ => (&[][..], expr.args.as_slice()),
    };
    window_args.iter().chain(own).for_each(|arg| aggregate_calls(arg, functions, calls));
}

/// The largest parts that hold no aggregate, which are the keys of GROUP BY ALL.
fn rowwise_parts<'a>(expr: &'a Expr, functions: &Functions, parts: &mut Vec<&'a Expr>) {
    if !is_after_grouping(expr, functions) {
        parts.extend(expr.reads_columns().then_some(expr));
    } else if !functions.is_aggregate_call(expr) && !matches!(expr.op, Op::Window(_)) {
        expr.args.iter().for_each(|arg| rowwise_parts(arg, functions, parts));
    }
}
