//! Expressions, in ClickHouse's own normal form: every operator is a function call.

use std::collections::BTreeSet;

use super::{Span, quote, token};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Op {
    /// A name as written, which may be a column, an alias or a lambda's parameter.
    Name(Vec<String>),
    /// A name known to be a column of the table that is read.
    Column(String),
    /// A name known to stand for a subquery.
    SubqueryName(String),
    /// A number, string, boolean or NULL, in one spelling for each value.
    Literal(String),
    Call {
        name: String,
        params: Vec<Expr>,
    },
    Lambda(Vec<String>),
    Alias(String),
    /// The text of a subquery, parentheses included.
    Subquery(Span),
    /// A window function, which is the first argument. The others stand between these pieces of the OVER clause.
    Window(Vec<String>),
    /// `*`, with any qualifier and transformers.
    Star,
}

impl Expr {
    pub fn leaf(op: Op) -> Self {
        Self { op, args: Vec::new() }
    }

    pub fn column(name: impl Into<String>) -> Self {
        Self::leaf(Op::Column(name.into()))
    }

    pub fn literal(text: impl ToString) -> Self {
        Self::leaf(Op::Literal(text.to_string()))
    }

    pub fn string(value: &str) -> Self {
        Self::literal(quote::string(value))
    }

    pub fn call(name: impl Into<String>, args: impl IntoIterator<Item = Self>) -> Self {
        Self::parametric(name, Vec::new(), args)
    }

    pub fn parametric(name: impl Into<String>, params: Vec<Self>, args: impl IntoIterator<Item = Self>) -> Self {
        Self { op: Op::Call { name: name.into(), params }, args: args.into_iter().collect() }
    }

    /// `name(self)`.
    pub fn apply(self, name: &str) -> Self {
        Self::call(name, [self])
    }

    /// `name(self, other)`.
    pub fn with(self, name: &str, other: Self) -> Self {
        Self::call(name, [self, other])
    }

    pub fn cast(self, to: impl ToString) -> Self {
        self.with("CAST", Self::string(&to.to_string()))
    }

    /// The conjunction, or `None` of no conditions.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::joined("and", conditions)
    }

    /// The disjunction, or `None` of no conditions.
    pub fn either(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        Self::joined("or", conditions)
    }

    fn joined(name: &str, conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut conditions: Vec<Self> = conditions.into_iter().collect();
        if conditions.len() > 1 { Some(Self::call(name, conditions)) } else { conditions.pop() }
    }

    /// The conditions that must all hold for this one to hold.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.function() {
            Some("and") => self.args.into_iter().flat_map(Self::conjuncts).collect(),
            _ => vec![self],
        }
    }

    pub fn function(&self) -> Option<&str> {
        match &self.op {
            Op::Call { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The function and its arguments, for matching on both at once.
    pub fn as_call(&self) -> Option<(&str, &[Self])> {
        Some((self.function()?, &self.args))
    }

    pub fn as_column(&self) -> Option<&str> {
        match &self.op {
            Op::Column(name) => Some(name),
            _ => None,
        }
    }

    /// A name of one part, resolved or not.
    pub fn as_name(&self) -> Option<&str> {
        match &self.op {
            Op::Name(parts) if parts.len() == 1 => Some(&parts[0]),
            _ => self.as_column(),
        }
    }

    pub fn as_literal(&self) -> Option<&str> {
        match &self.op {
            Op::Literal(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_literal()?.parse().ok()
    }

    pub fn as_number(&self) -> Option<f64> {
        self.as_literal()?.parse().ok()
    }

    pub fn as_string(&self) -> Option<String> {
        self.as_literal().filter(|text| text.starts_with('\'')).and_then(token::unquote)
    }

    /// Whether any node, this one included, passes the test.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.args.iter().any(|arg| arg.contains(test))
    }

    pub fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        self.args.iter().for_each(|arg| arg.visit(visitor));
    }

    pub fn columns(&self) -> BTreeSet<&str> {
        let mut columns = BTreeSet::new();
        self.visit(&mut |node| columns.extend(node.as_column()));
        columns
    }

    pub fn reads_columns(&self) -> bool {
        self.contains(&|node| node.as_column().is_some())
    }

    /// Replaces the outermost nodes for which `replacement` has something.
    pub fn replace(&self, replacement: &mut impl FnMut(&Self) -> Option<Self>) -> Self {
        replacement(self).unwrap_or_else(|| Self {
            op: self.op.clone(),
            args: self.args.iter().map(|arg| arg.replace(replacement)).collect(),
        })
    }

    /// The same node over changed arguments.
    pub fn try_map_args<E>(&self, change: impl FnMut(&Self) -> Result<Self, E>) -> Result<Self, E> {
        Ok(Self { op: self.op.clone(), args: self.args.iter().map(change).collect::<Result<_, _>>()? })
    }

    pub fn height(&self) -> usize {
        1 + self.args.iter().map(Self::height).max().unwrap_or(0)
    }
}
