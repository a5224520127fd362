//! Replacing each name with what it stands for, by ClickHouse's rules: an alias hides a column in every clause,
//! except inside its own definition.

use std::collections::HashMap;

use super::{Context, functions};
use crate::reason::{Code, Reason};
use crate::sql::ddl::Definition;
use crate::sql::select::Statement;
use crate::sql::{Expr, MAX_DEPTH, Op};
use crate::time::{MILLISECOND, SECOND};

/// Aliases that use each other can double an expression at every step.
const MAX_NODES: usize = 200_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Clause,
    With,
    /// The WITH clause of another SELECT.
    Inherited,
}

pub(super) struct Names<'a> {
    table: &'a Definition,
    qualifiers: Vec<&'a str>,
    context: Context<'a>,
    aliases: HashMap<&'a str, (&'a Expr, Origin)>,
    expanding: Vec<(&'a str, Origin)>,
    parameters: Vec<&'a str>,
    depth: usize,
    nodes: usize,
}

fn unsupported(message: String) -> Reason {
    Code::UnsupportedSql.because(message)
}

impl<'a> Names<'a> {
    pub(super) fn new(table: &'a Definition, context: Context<'a>) -> Self {
        let (aliases, expanding, parameters) = Default::default();
        Self { table, qualifiers: vec![&table.name.name], context, aliases, expanding, parameters, depth: 0, nodes: 0 }
    }

    /// Brings into sight the aliases that the SELECT at `index` sees.
    pub(super) fn enter(&mut self, statement: &'a Statement<'_>, index: usize) -> Result<(), Reason> {
        let select = &statement.selects[index];
        self.qualifiers.extend(select.sources.iter().filter_map(|source| source.alias.as_deref()));
        let mut defined: Vec<_> = select.with_aliases.iter().map(|(name, expr)| (name, expr, Origin::With)).collect();
        for expr in select.expressions() {
            expr.visit(&mut |node| {
                if let Op::Alias(name) = &node.op {
                    defined.push((name, &node.args[0], Origin::Clause));
                }
            });
        }
        for (name, expr, origin) in defined {
            if self.aliases.insert(name, (expr, origin)).is_some_and(|(earlier, _)| earlier != expr) {
                return Err(unsupported(format!("The alias {name} is defined twice.")));
            }
        }
        for (name, expr) in statement.scopes(index).skip(1).flat_map(|outer| &outer.with_aliases) {
            self.aliases.entry(name).or_insert((expr, Origin::Inherited));
        }
        Ok(())
    }

    pub(super) fn resolve(&mut self, expr: &'a Expr) -> Result<Expr, Reason> {
        self.nodes += 1;
        if self.depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(unsupported("The query is too large once its aliases are written out.".to_owned()));
        }
        self.depth += 1;
        let resolved = self.node(expr);
        self.depth -= 1;
        resolved
    }

    fn all(&mut self, exprs: &'a [Expr]) -> Result<Vec<Expr>, Reason> {
        exprs.iter().map(|expr| self.resolve(expr)).collect()
    }

    fn node(&mut self, expr: &'a Expr) -> Result<Expr, Reason> {
        match &expr.op {
            Op::Name(parts) => self.name(parts),
            Op::Alias(name) => self.expand(name, &expr.args[0], Origin::Clause),
            Op::Lambda(parameters) => {
                let outer = self.parameters.len();
                self.parameters.extend(parameters.iter().map(String::as_str));
                let op = Op::Lambda((outer..self.parameters.len()).map(parameter).collect());
                let args = self.all(&expr.args);
                self.parameters.truncate(outer);
                Ok(Expr { op, args: args? })
            }
            Op::Call { name, params } => self.call(functions::canonical(name), params, &expr.args),
            op => Ok(Expr { op: op.clone(), args: self.all(&expr.args)? }),
        }
    }

    fn call(&mut self, name: &str, params: &'a [Expr], args: &'a [Expr]) -> Result<Expr, Reason> {
        let args = match args {
            [only] if only.op == Op::Star && name.starts_with("count") => Vec::new(),
            [value, set] if matches!(name, "in" | "notIn" | "globalIn" | "globalNotIn") => {
                let table = set.as_name().filter(|name| !self.aliases.contains_key(name) && !self.is_local(name));
                let set = table.map_or_else(|| self.resolve(set), |name| Ok(Expr::leaf(Op::SubqueryName(name.into()))));
                vec![self.resolve(value)?, set?]
            }
            _ => self.all(args)?,
        };
        let call = Expr::parametric(name, self.all(params)?, args);
        Ok(self.pinned(&call).unwrap_or(call))
    }

    fn is_local(&self, name: &str) -> bool {
        self.table.column(name).is_some() || self.parameters.contains(&name)
    }

    /// The clock is read once, so that the plan and the server agree on where the range lies.
    fn pinned(&self, call: &Expr) -> Option<Expr> {
        let now = self.context.now?;
        let at =
            |zone: &[Expr]| Expr::call("toDateTime", [Expr::literal(now / SECOND)].into_iter().chain(zone.to_vec()));
        match call.as_call()? {
            ("now", zone) => Some(at(zone)),
            ("today", []) => Some(at(&[]).apply("toDate")),
            ("yesterday", []) => Some(at(&[]).apply("toDate").with("minus", Expr::literal(1))),
            ("now64", args) if args.is_empty() || args == [Expr::literal(3)] => {
                Some(Expr::literal(now / MILLISECOND).apply("toInt64").apply("fromUnixTimestamp64Milli"))
            }
            _ => None,
        }
    }

    fn name(&mut self, parts: &'a [String]) -> Result<Expr, Reason> {
        let inherited = self.expanding.iter().any(|(_, origin)| *origin == Origin::Inherited);
        let whole = parts.join(".");
        if let Some(position) = self.parameters.iter().rposition(|name| *name == whole) {
            return Ok(Expr::leaf(Op::Name(vec![parameter(position)])));
        }
        let own_definition = self.expanding.last().is_some_and(|(name, _)| *name == whole);
        if let Some((&name, &(expr, origin))) = self.aliases.get_key_value(whole.as_str()).filter(|_| !own_definition) {
            // Versions disagree on which wins between a column and another SELECT's alias, and inside a lambda.
            let contested = match origin {
                Origin::Inherited => self.table.column(name).is_some(),
                _ => inherited,
            };
            let captured = expr.contains(&|node| node.as_name().is_some_and(|name| self.parameters.contains(&name)));
            if contested || captured || self.expanding.iter().any(|(open, _)| *open == name) {
                return Err(unsupported(format!("The name {name} can be read in more than one way.")));
            }
            return self.expand(name, expr, origin);
        }
        let qualified = match parts {
            [database, table, rest @ ..] if *database == self.table.name.database && *table == self.table.name.name => {
                rest
            }
            [table, rest @ ..] if self.qualifiers.contains(&table.as_str()) => rest,
            _ => parts,
        };
        let column = self.table.column(&whole).or_else(|| self.table.column(&qualified.join(".")));
        match column.filter(|_| !inherited) {
            Some(column) => Ok(Expr::column(&column.name)),
            None => Err(unsupported(format!("{whole} is not a column of {}.", self.table.name))),
        }
    }

    fn expand(&mut self, name: &'a str, expr: &'a Expr, origin: Origin) -> Result<Expr, Reason> {
        self.expanding.push((name, origin));
        let expanded = self.resolve(expr);
        self.expanding.pop();
        let expanded = expanded?;
        // The WITH clause stays in the text, so its subquery need not be repeated.
        let named = origin != Origin::Clause && matches!(expanded.op, Op::Subquery(_));
        Ok(if named { Expr::leaf(Op::SubqueryName(name.to_owned())) } else { expanded })
    }
}

/// Lambdas get parameters that no rollup's column is named like.
fn parameter(position: usize) -> String {
    format!("_x{position}")
}
