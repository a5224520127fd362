//! What each column of a view's output is, in terms of the raw table. A cascade composes these.

use super::Link;
use crate::model::{Aggregate, Block, Context};
use crate::reason::{Code, Reason};
use crate::sql::ddl::Definition;
use crate::sql::{self, Expr, Op};

#[derive(Debug, Clone)]
pub(super) struct Meaning {
    /// A row stands for a group of raw rows, not for one.
    pub(super) aggregated: bool,
    pub(super) refreshable: bool,
    pub(super) filter: Vec<Expr>,
    pub(super) columns: Vec<(String, Result<Role, Reason>)>,
}

#[derive(Debug, Clone)]
pub(super) enum Role {
    /// The value that this expression has in each raw row behind the row.
    Value(Expr),
    Measure {
        aggregate: Aggregate,
        state: bool,
    },
}

fn unsupported(message: impl Into<String>) -> Reason {
    Code::UnsupportedView.because(message)
}

impl Meaning {
    pub(super) fn of_raw(raw: &Definition) -> Self {
        let own = |name: &String| (name.clone(), Ok(Role::Value(Expr::column(name))));
        let columns = raw.columns.iter().map(|column| own(&column.name)).collect();
        Self { aggregated: false, refreshable: false, filter: Vec::new(), columns }
    }

    /// The meaning of a view that reads `source`, which has this meaning.
    pub(super) fn through(
        &self,
        link: &Link,
        source: &Definition,
        raw: &Definition,
        context: Context,
    ) -> Result<Self, Reason> {
        let statement =
            sql::parse(&link.select).map_err(|error| unsupported(format!("Its SELECT is not understood. {error}.")))?;
        let select = &statement.selects[0];
        let direct = select.sources.first().is_some_and(|from| statement.table(0, from, &link.view.database).is_some());
        if !direct || statement.selects.iter().skip(1).any(|inner| inner.input.start > select.input.end) {
            return Err(unsupported("Its view reads a subquery or a UNION."));
        }
        let block = Block::read(&statement, 0, source, context).map_err(|reason| unsupported(reason.message))?;
        let multiplies = |expr: &Expr| expr.contains(&|node| node.function().is_some_and(|name| name == "arrayJoin"));
        if block.outputs().chain(&block.filter).any(multiplies) {
            return Err(unsupported("Its view uses arrayJoin."));
        }
        if select.distinct || select.subtotals || !select.after_grouping.is_empty() {
            return Err(unsupported("Its view uses DISTINCT, HAVING or subtotals, which see one insert at a time."));
        }

        let mut filter = self.filter.clone();
        for condition in &block.filter {
            filter.extend(self.over_raw(condition)?.conjuncts());
        }
        let mut columns = Vec::new();
        for item in &block.items {
            match &item.name {
                _ if item.expr.op == Op::Star => columns.extend(self.columns.iter().cloned()),
                Some(name) => columns.push((name.clone(), self.role(&item.expr, source, raw, context))),
                None => {}
            }
        }
        Ok(Self {
            aggregated: self.aggregated || block.is_aggregating(),
            refreshable: link.refreshable,
            filter,
            columns,
        })
    }

    /// The same rows as a table holds them, where a time takes the zone and the type of its column.
    pub(super) fn stored_in(mut self, table: &Definition, context: Context) -> Self {
        for (name, role) in &mut self.columns {
            let (Some(column), Ok(Role::Value(expr))) = (table.column(name), role) else { continue };
            let zone = column.data_type.time_zone().unwrap_or_else(|| context.zone.name().to_owned());
            match column.data_type.logical().name.as_str() {
                "Date" if expr.function() != Some("toDate") => *expr = expr.clone().apply("toDate"),
                "DateTime" if expr.function().is_some_and(|name| name.starts_with("toStartOf")) => {
                    *expr = expr.clone().with("toDateTime", Expr::string(&zone));
                }
                _ => {}
            }
        }
        self
    }

    fn column(&self, name: &str) -> Result<&Role, Reason> {
        let found = self.columns.iter().find(|(own, _)| own == name);
        let (_, role) = found.ok_or_else(|| unsupported(format!("No view fills {name}.")))?;
        role.as_ref().map_err(Reason::clone)
    }

    fn over_raw(&self, expr: &Expr) -> Result<Expr, Reason> {
        match expr.as_column().map(|name| self.column(name)).transpose()? {
            Some(Role::Value(value)) => Ok(value.clone()),
            Some(Role::Measure { .. }) => {
                Err(unsupported(format!("It computes with {expr}, which is a partial result.")))
            }
            None => expr.try_map_args(|arg| self.over_raw(arg)),
        }
    }

    fn role(&self, expr: &Expr, source: &Definition, raw: &Definition, context: Context) -> Result<Role, Reason> {
        let is_aggregate = |node: &Expr| context.functions.is_aggregate_call(node);
        match expr.as_call() {
            _ if is_aggregate(expr) => self.measure(expr, source, raw),
            Some(("toUInt32" | "toUInt64" | "toInt64" | "toFloat64" | "CAST", [inner, ..])) if is_aggregate(inner) => {
                self.measure(inner, source, raw)
            }
            _ if expr.contains(&is_aggregate) => {
                Err(Code::LossyMerge.because(format!("It stores {expr}, which cannot be merged.")))
            }
            _ => match expr.as_column() {
                Some(name) => self.column(name).cloned(),
                None => self.over_raw(expr).map(Role::Value),
            },
        }
    }

    fn measure(&self, call: &Expr, source: &Definition, raw: &Definition) -> Result<Role, Reason> {
        let unknown =
            || Code::UnsupportedFunction.because(format!("{call} is not a function that is proven against raw."));
        let (own, output) = Aggregate::parse(call, source).ok_or_else(unknown)?;
        let inherited = match own.args.as_slice() {
            [only] => only.as_column().map(|name| self.column(name)).transpose()?,
            _ => None,
        };
        let aggregate = match inherited {
            Some(Role::Measure { aggregate, state }) => {
                let rejoins = aggregate.rejoined_by() == Some(&own.function) && own.container.is_empty();
                if !(if *state { output.merges } else { rejoins }) {
                    return Err(Code::LossyMerge.because(format!("{call} does not continue {aggregate}.")));
                }
                let more = Aggregate { args: Vec::new(), ..own }.try_map(|expr| self.over_raw(expr))?.conditions;
                Aggregate { conditions: [aggregate.conditions.clone(), more].concat(), ..aggregate.clone() }
            }
            _ if output.merges => return Err(unknown()),
            _ if self.aggregated && !own.ignores_repeats() => {
                return Err(Code::LossyMerge.because(format!("{call} counts the rows of a rollup, not raw's.")));
            }
            _ => own.try_map(|expr| self.over_raw(expr))?.simplified(raw),
        };
        Ok(Role::Measure { aggregate, state: output.state })
    }
}
