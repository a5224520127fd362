//! One statement for queries that differ only in the value that they want a column to have, as repeated panels do.
//!
//! ```sql
//! SELECT route, count() FROM raw WHERE metric = 'LCP' GROUP BY route ORDER BY 2 DESC LIMIT 5
//! ```
//! and the same for 'INP' become
//! ```sql
//! SELECT route, count(), indexOf(['INP', 'LCP'], metric) FROM raw WHERE metric IN ('INP', 'LCP')
//! GROUP BY route, metric ORDER BY 2 DESC LIMIT 5 BY metric
//! ```

use itertools::Itertools;

use crate::sql::ddl::Definition;
use crate::sql::select::{Grouping, Select, Statement};
use crate::sql::splice::Splice;
use crate::sql::{Expr, Op};

const MAX_CONDITIONS: usize = 16;
const MAX_VALUE_BYTES: usize = 100;

/// One of a query's conditions, in which others may differ from it.
pub struct Variant<'a> {
    statement: &'a Statement<'a>,
    pub column: String,
    /// A literal.
    pub value: String,
    other_conditions: Vec<Expr>,
}

impl<'a> Variant<'a> {
    /// None unless the statement is one SELECT from `table` whose groups are independent of each other.
    pub fn all(statement: &'a Statement<'a>, table: &Definition) -> Vec<Self> {
        let [select] = &statement.selects[..] else { return Vec::new() };
        let conditions = select.filter.iter().flat_map(|filter| filter.expr.clone().conjuncts()).collect_vec();
        if conditions.len() > MAX_CONDITIONS || !has_independent_groups(select) {
            return Vec::new();
        }
        let variant = |(at, condition): (usize, &Expr)| {
            let ("equals" | "in", [name, value]) = condition.as_call()? else { return None };
            let column = table.column(name.as_name().filter(|name| !is_alias(select, name))?)?;
            // For other types, `=`, `IN` and `indexOf` each convert a literal in their own way.
            let fits = match column.data_type.base().name.as_str() {
                "String" => value.as_string().is_some(),
                "Bool" => false,
                _ => column.data_type.integer_bits().is_some() && value.as_integer().is_some_and(|number| number >= 0),
            };
            let value = value.as_literal().filter(|value| fits && value.len() <= MAX_VALUE_BYTES)?.to_owned();
            let other_conditions = [&conditions[..at], &conditions[at + 1..]].concat();
            Some(Self { statement, column: column.name.clone(), value, other_conditions })
        };
        conditions.iter().enumerate().filter_map(variant).collect()
    }

    /// The statement for all of `values`. Its last column tells which of them a row is for, counting from 1.
    pub fn joined<'v>(&self, values: impl IntoIterator<Item = &'v str>) -> String {
        let (select, mut splice) = (&self.statement.selects[0], Splice::new(self.statement.text));
        let (column, values) = (Expr::column(&self.column), values.into_iter().map(Expr::literal).collect_vec());
        let place = Expr::call("array", values.clone()).with("indexOf", column.clone());
        let wanted = column.clone().with("in", Expr::call("tuple", values));
        let filter = Expr::all(self.other_conditions.iter().cloned().chain([wanted])).expect("it has a condition");
        let key = if matches!(select.grouping, Grouping::All) { &place } else { &column };
        let grouping =
            if matches!(select.grouping, Grouping::None) { format!(" GROUP BY {key}") } else { String::new() };
        select.filter.iter().for_each(|slot| splice.replace(&slot.span, format!(" {filter}{grouping} ")));
        let additions = [
            (select.items.last().map(|item| &item.span), format!(", {place} ")),
            (select.group_keys().last().map(|key| &key.span), format!(", {key} ")),
            (select.limit.as_ref(), format!(" BY {key} ")),
        ];
        for (after, text) in additions {
            after.into_iter().for_each(|span| splice.replace(&(span.end..span.end), text.clone()));
        }
        splice.finish()
    }
}

fn has_independent_groups(select: &Select) -> bool {
    let counts_from_the_end = |expr: &Expr| expr.as_integer().is_some_and(|position| position < 0);
    let is_window = |node: &Expr| matches!(node.op, Op::Window(_));
    let has_window = select.expressions().any(|expr| expr.contains(&is_window));
    let shifts = select.group_keys().iter().chain(&select.order_keys).any(|slot| counts_from_the_end(&slot.expr));
    !(select.distinct || select.subtotals || select.compares_rows || has_window || shifts)
}

fn is_alias(select: &Select, name: &str) -> bool {
    let defines = |node: &Expr| matches!(&node.op, Op::Alias(own) if own == name);
    select.with_aliases.iter().any(|(own, _)| own == name) || select.expressions().any(|expr| expr.contains(&defines))
}
