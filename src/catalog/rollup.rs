//! A table that holds a raw table's rows grouped by time and some dimensions.

use super::{Retention, Store};
use crate::model::{Aggregate, Axis, Form, Quantile};
use crate::reason::Reason;
use crate::sql::types::Type;
use crate::sql::{self, Expr, Op, TableName};
use crate::time::Grain;

/// A field named `stored` is an expression over the rollup's columns. All others are over the raw table's.
#[derive(Debug, Clone, PartialEq)]
pub struct Rollup {
    /// What people call it: the target, or the view if that has an inner table.
    pub name: TableName,
    pub store: Store,
    /// The views that write these rows.
    pub views: Vec<TableName>,
    /// The raw table's time column.
    pub time: Axis,
    /// The start of a raw row's bucket, as the view computes it.
    pub bucket: (Expr, Form),
    /// The column with the start of the bucket. Its grain is the rollup's.
    pub stored_time: Axis,
    /// Only raw rows that pass all of these are in it.
    pub filter: Vec<Expr>,
    /// What tells its rows from those that other views write to the same table.
    pub stored_filter: Vec<Expr>,
    pub dimensions: Vec<Dimension>,
    pub measures: Vec<Measure>,
    pub refused_columns: Vec<(String, Reason)>,
    pub retention: Option<Retention>,
    /// Merges delete a row whose sums are all zero, and no count prevents it.
    pub drops_zero_rows: bool,
    /// No other table's rows are written to it, so it can be believed where raw has expired.
    pub exclusive: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Dimension {
    pub expr: Expr,
    /// It has the type of `expr`.
    pub stored: Expr,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    pub aggregate: Aggregate,
    pub stored: Expr,
    pub storage: Storage,
    /// The column's own type.
    pub data_type: Type,
}

/// The form in which a measure's results for parts of the rows are brought together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Storage {
    /// Finished results, which this function joins.
    Value(&'static str),
    State(State),
}

/// An `AggregateFunction` type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    /// With its combinators.
    pub function: String,
    pub params: Vec<Expr>,
    pub arguments: Vec<Type>,
}

impl Rollup {
    pub fn grain(&self) -> &Grain {
        &self.stored_time.reading.grain
    }

    /// The start of the bucket, with the type of the raw time column.
    pub fn stored_start(&self) -> Expr {
        self.stored_time.converted_to(&self.time)
    }

    pub fn row_count(&self) -> Option<usize> {
        self.measures.iter().position(|measure| measure.aggregate.is_row_count())
    }

    /// Why some of its columns are not used, to follow a message.
    pub fn refusals(&self) -> String {
        self.refused_columns.iter().take(3).map(|(_, reason)| format!(" {}", reason.message)).collect()
    }

    /// The expressions over raw that its contents depend on.
    pub fn inputs(&self) -> impl Iterator<Item = &Expr> {
        let measured =
            self.measures.iter().flat_map(|measure| measure.aggregate.args.iter().chain(&measure.aggregate.conditions));
        self.dimensions.iter().map(|dimension| &dimension.expr).chain(measured).chain(&self.filter)
    }
}

impl Storage {
    /// The call that gives an aggregate of raw rows in this form.
    pub fn from_rows(&self, aggregate: &Aggregate) -> Expr {
        let Self::State(state) = self else { return aggregate.call() };
        let mut call = Aggregate { params: state.params.clone(), ..aggregate.clone() }
            .call_as(&format!("{}State", state.function));
        if let (Op::Call { name, .. }, true) = (&mut call.op, state.function.ends_with("If")) {
            *name = format!("{}State", state.function);
        }
        call
    }

    /// The call that brings results in this form together. `combinators` follow `-Merge`, or the joining function.
    pub fn merge(&self, combinators: &str, results: Expr, condition: Option<Expr>) -> Expr {
        let suffix = if condition.is_some() { "If" } else { "" };
        let args = [results].into_iter().chain(condition);
        match self {
            Self::Value(function) => Expr::call(format!("{function}{combinators}{suffix}"), args),
            Self::State(state) => {
                Expr::parametric(format!("{}Merge{combinators}{suffix}", state.function), state.params.clone(), args)
            }
        }
    }

    /// The call that brings results together and leaves them in this form.
    pub fn regroup(&self, results: Expr) -> Expr {
        self.merge(if matches!(self, Self::State(_)) { "State" } else { "" }, results, None)
    }
}

impl State {
    pub fn of(data_type: &Type) -> Option<Self> {
        // A number before the function is the version of its serialisation.
        let mut args = data_type.args.iter().skip_while(|arg| arg.parse::<u32>().is_ok());
        let function = sql::parse_expr(args.next().filter(|_| data_type.name == "AggregateFunction")?).ok()?;
        Some(Self {
            function: function.function().or(function.as_name())?.to_owned(),
            params: function.args,
            arguments: args.map(|arg| Type::parse(arg).logical()).collect(),
        })
    }

    pub fn data_type(&self) -> Type {
        let function = match self.params.is_empty() {
            true => self.function.clone(),
            false => Expr::call(&self.function, self.params.clone()).to_string(),
        };
        let args = [function].into_iter().chain(self.arguments.iter().map(Type::to_string)).collect();
        Type { name: "AggregateFunction".to_owned(), args }
    }

    /// Merges quantile states of this type into other levels of the same sketch.
    pub fn merge_as(&self, wanted: &Quantile, combinators: &str, states: Expr, condition: Option<Expr>) -> Expr {
        let stem = self.function.trim_end_matches("If").trim_end_matches("OrNull").trim_end_matches("Array");
        let function = format!("{}{}", wanted.function(), &self.function[stem.len()..]);
        let other = Self { function, params: wanted.params(), ..self.clone() };
        // The bytes are the same, but ClickHouse converts only between some of these types.
        let converts = !self.arguments.iter().any(|argument| argument.to_string().contains("Nullable"))
            && !self.function.contains("OrNull")
            && (wanted.accuracy.is_none() || other.function == self.function);
        // Where only the condition can be NULL, the state of several levels starts with a flag that one level's lacks.
        let flag_differs = self.function.ends_with("If")
            && !self.function.contains("OrNull")
            && self.arguments.iter().position(Type::is_nullable) == Some(self.arguments.len() - 1)
            && self.function.starts_with("quantiles") != wanted.plural;
        let bytes = states.clone().cast("String");
        let bytes = match (flag_differs, wanted.plural) {
            (false, _) => bytes,
            (true, true) => Expr::literal(1).apply("char").with("concat", bytes),
            (true, false) => bytes.with("substring", Expr::literal(2)),
        };
        let states = if converts || other == *self { states } else { bytes.cast(other.data_type()) };
        Storage::State(other).merge(combinators, states, condition)
    }
}
