//! A call of an aggregate function, with its combinators taken apart.

use std::fmt;

use super::Quantile;
use crate::sql::ddl::Definition;
use crate::sql::{Expr, Op};

const MODELLED: &str = "count sum avg min max argMin argMax any anyLast uniq uniqExact uniqCombined uniqCombined64 \
    uniqHLL12 uniqTheta groupUniqArray groupBitOr groupBitAnd sumMap minMap maxMap";

const COMBINATORS: [&str; 13] = [
    "SimpleState",
    "State",
    "Merge",
    "If",
    "OrNull",
    "OrDefault",
    "Distinct",
    "Array",
    "Map",
    "ForEach",
    "Resample",
    "ArgMin",
    "ArgMax",
];

pub(super) fn is_modelled(name: &str) -> bool {
    MODELLED.split(' ').any(|known| known == name) || Quantile::parse(name, &[]).is_some()
}

/// `sumIf` gives `sum` and `If`.
pub(super) fn without_combinator(name: &str) -> Option<(&str, &'static str)> {
    COMBINATORS.into_iter().find_map(|combinator| Some((name.strip_suffix(combinator)?, combinator)))
}

/// What is computed, whatever the spelling: `count(v)` and `countIf(v IS NOT NULL)` are the same.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub function: String,
    /// `Array`, `Map` or nothing: what the function looks inside.
    pub container: &'static str,
    pub or_null: bool,
    pub params: Vec<Expr>,
    pub args: Vec<Expr>,
    /// Only rows that pass all of these count.
    pub conditions: Vec<Expr>,
}

/// What a call takes and gives.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Output {
    /// `-Merge`: it takes states.
    pub merges: bool,
    /// `-State`: it gives one.
    pub state: bool,
}

impl Aggregate {
    pub fn new(function: &str, args: Vec<Expr>, conditions: Vec<Expr>) -> Self {
        Self { function: function.to_owned(), container: "", or_null: false, params: Vec::new(), args, conditions }
    }

    /// `None` for a function or an order of combinators that is not modelled.
    pub fn parse(call: &Expr, table: &Definition) -> Option<(Self, Output)> {
        let Op::Call { name, params } = &call.op else { return None };
        let mut aggregate = Self { params: params.clone(), ..Self::new(name, call.args.clone(), Vec::new()) };
        let mut output = Output::default();
        let mut name = name.as_str();
        while !is_modelled(name) {
            let (inner, combinator) = without_combinator(name)?;
            match combinator {
                _ if !aggregate.container.is_empty() => return None,
                "State" => output.state = true,
                "SimpleState" => {}
                "Merge" => output.merges = true,
                // The states that are merged have had their condition.
                "If" if output.merges => {}
                "If" if !aggregate.or_null => aggregate.conditions.extend(aggregate.args.pop()?.conjuncts()),
                "OrNull" => aggregate.or_null = true,
                "Array" | "Map" => aggregate.container = combinator,
                _ => return None,
            }
            name = inner;
        }
        name.clone_into(&mut aggregate.function);
        Some((if output.merges { aggregate } else { aggregate.simplified(table) }, output))
    }

    /// Moves what only selects rows from the arguments to the conditions.
    pub fn simplified(mut self, table: &Definition) -> Self {
        match (self.function.as_str(), self.args.as_slice()) {
            _ if !self.container.is_empty() || self.or_null && !self.args.is_empty() => {}
            ("count", _) => self.conditions.extend(self.args.drain(..).flat_map(|arg| has_value(arg, table))),
            ("sum", [arg]) if is_never_null(arg, table) => match (counted_condition(arg), arg.as_call()) {
                (Some(counted), _) => return Self::new("count", Vec::new(), [self.conditions, counted].concat()),
                (_, Some(("if" | "multiIf", [condition, value, zero])))
                    if zero.as_integer() == Some(0) && value.as_column().is_some() =>
                {
                    self.conditions.extend(condition.clone().conjuncts());
                    self.args = vec![value.clone()];
                }
                _ => {}
            },
            _ => {}
        }
        self
    }

    /// The same with each expression changed.
    pub fn try_map<E>(self, change: impl Fn(&Expr) -> Result<Expr, E>) -> Result<Self, E> {
        let all = |exprs: &[Expr]| exprs.iter().map(&change).collect::<Result<Vec<_>, E>>();
        let conditions = all(&self.conditions)?.into_iter().flat_map(Expr::conjuncts).collect();
        Ok(Self { args: all(&self.args)?, conditions, ..self })
    }

    pub fn is_row_count(&self) -> bool {
        self.function == "count" && self.args.is_empty() && self.conditions.is_empty()
    }

    pub fn quantile(&self) -> Option<Quantile> {
        Quantile::parse(&self.function, &self.params)
    }

    /// The function with every combinator but `-If`.
    pub fn name(&self) -> String {
        format!("{}{}{}", self.function, self.container, if self.or_null { "OrNull" } else { "" })
    }

    /// The call of `name`, which gets `-If` where there are conditions.
    pub fn call_as(&self, name: &str) -> Expr {
        let condition = Expr::all(self.conditions.iter().cloned());
        let name = if condition.is_some() { format!("{name}If") } else { name.to_owned() };
        Expr::parametric(name, self.params.clone(), self.args.iter().cloned().chain(condition))
    }

    pub fn call(&self) -> Expr {
        self.call_as(&self.name())
    }

    /// Whether the result is the same however often a value comes.
    pub fn ignores_repeats(&self) -> bool {
        !matches!(self.function.as_str(), "count" | "sum" | "avg" | "sumMap") && self.quantile().is_none()
    }

    /// The function that joins finished results of this one into the result for all their rows.
    pub fn rejoined_by(&self) -> Option<&'static str> {
        // Over no values, a minimum is 0, which would then pass for one.
        let never_empty = self.conditions.is_empty() && self.container.is_empty();
        match self.function.as_str() {
            _ if self.container == "Map" => None,
            "count" | "sum" => Some("sum"),
            "min" if never_empty || self.or_null => Some("min"),
            "max" if never_empty || self.or_null => Some("max"),
            "groupBitOr" => Some("groupBitOr"),
            "sumMap" => Some("sumMap"),
            "minMap" => Some("minMap"),
            "maxMap" => Some("maxMap"),
            _ => None,
        }
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call().fmt(f)
    }
}

/// The conditions under which an expression is not NULL.
pub fn has_value(expr: Expr, table: &Definition) -> Vec<Expr> {
    match expr.as_call() {
        _ if is_never_null(&expr, table) => Vec::new(),
        Some(("if" | "multiIf", [condition, value, otherwise])) if otherwise.as_literal() == Some("NULL") => {
            condition.clone().conjuncts().into_iter().chain(has_value(value.clone(), table)).collect()
        }
        _ => vec![expr.apply("isNotNull")],
    }
}

pub fn is_never_null(expr: &Expr, table: &Definition) -> bool {
    const PLAIN: &str =
        "plus minus multiply divide negate abs length tuple toUInt8 toUInt32 toUInt64 toInt64 toFloat64";
    match &expr.op {
        Op::Column(name) => table.column(name).is_some_and(|column| !column.data_type.is_nullable()),
        Op::Literal(text) => text != "NULL",
        Op::Call { name, .. } if name == "isNull" || name == "isNotNull" => true,
        Op::Call { name, .. } if name == "if" || name == "multiIf" => {
            expr.args.len() == 3 && expr.args[1..].iter().all(|arg| is_never_null(arg, table))
        }
        Op::Call { name, .. } => {
            (is_test(expr) || PLAIN.split(' ').any(|plain| plain == name))
                && expr.args.iter().all(|arg| is_never_null(arg, table))
        }
        _ => false,
    }
}

/// Whether an expression gives only 0, 1 or NULL.
pub fn is_test(expr: &Expr) -> bool {
    const TESTS: &str = "equals notEquals less lessOrEquals greater greaterOrEquals in notIn like notLike ilike \
        notILike and or not isNull isNotNull startsWith endsWith empty notEmpty has match";
    expr.function().is_some_and(|name| TESTS.split(' ').any(|test| test == name))
}

/// The conditions under which an expression is 1, if it is otherwise 0 or NULL: its sum counts those rows.
pub fn counted_condition(expr: &Expr) -> Option<Vec<Expr>> {
    match expr.as_call() {
        _ if expr.as_integer() == Some(1) => Some(Vec::new()),
        Some(("toUInt8" | "toUInt16" | "toUInt32" | "toUInt64", [inner])) => counted_condition(inner),
        Some(("if" | "multiIf", [condition, one, zero]))
            if one.as_integer() == Some(1) && zero.as_integer() == Some(0) =>
        {
            Some(condition.clone().conjuncts())
        }
        _ => is_test(expr).then(|| expr.clone().conjuncts()),
    }
}
