//! What an aggregating SELECT needs of a rollup. This only proposes: the planner judges whether a design serves it.

use itertools::Itertools;

use crate::catalog::is_stable;
use crate::model::{Aggregate, Axis, Block, Context, Quantile, Range, TimeUse, has_value};
use crate::reason::{Code, Reason};
use crate::sql::Expr;
use crate::sql::ddl::Definition;
use crate::time::{Grain, is_open};

#[derive(Debug, Clone)]
pub(super) struct Need {
    pub(super) dimensions: Vec<Expr>,
    /// Those of them that the query holds to some values.
    pub(super) pinned: Vec<Expr>,
    /// The conditions that are not on time.
    pub(super) filter: Vec<Expr>,
    pub(super) measures: Vec<Aggregate>,
    /// The buckets that it groups by.
    pub(super) grains: Vec<Grain>,
}

/// The finest time column that the block has a range in. Failing that, one in the table's keys.
pub(super) fn time_of(block: &Block, table: &Definition, context: Context) -> Option<Axis> {
    let axes =
        table.columns.iter().filter_map(|column| Axis::candidates(column, context.zone).into_iter().exactly_one().ok());
    let rank = |axis: &Axis| {
        let ranges = block.filter.iter().filter_map(|condition| Range::of(condition, axis, context.zone));
        let bounded = !is_open(ranges.fold(Range::ALL, Range::intersect).outer.start);
        let names = |key: &Expr| key.contains(&|node| node.as_name() == Some(&axis.column));
        let keyed = table.partition_key.iter().chain(&table.sorting_key).any(names);
        let temporal = axis.data_type.is_temporal();
        (temporal || bounded && keyed).then(|| (!bounded, !temporal, axis.reading.grain.is_whole_days(), !keyed))
    };
    axes.filter_map(|axis| Some((rank(&axis)?, axis))).min_by_key(|(rank, _)| *rank).map(|(_, axis)| axis)
}

impl Need {
    pub(super) fn of(block: &Block, table: &Definition, time: &Axis, context: Context) -> Result<Self, Reason> {
        block.check_purity(context.functions)?;
        let mut reader =
            Reader { table, time, context, dimensions: Vec::new(), pinned: Vec::new(), used: TimeUse::default() };
        block.keys.iter().for_each(|key| reader.value(key));
        block.filter.iter().for_each(|condition| reader.condition(condition, true));
        let mut measures = vec![Aggregate::new("count", Vec::new(), Vec::new())];
        for call in &block.aggregates {
            let unknown = || {
                Code::UnsupportedFunction.because(format!("{call} is not among the functions that rollups can answer."))
            };
            let parsed = Aggregate::parse(call, table).filter(|(own, _)| !own.function.starts_with("any"));
            measures.extend(reader.measures(parsed.ok_or_else(unknown)?.0));
        }
        let filter =
            block.filter.iter().filter(|condition| !reader.is_timed(condition) && reader.is_storable(condition));
        Ok(Self {
            filter: filter.cloned().collect(),
            dimensions: reader.dimensions.into_iter().unique().collect(),
            pinned: reader.pinned,
            measures,
            grains: reader.used.grains,
        })
    }
}

struct Reader<'a> {
    table: &'a Definition,
    time: &'a Axis,
    context: Context<'a>,
    dimensions: Vec<Expr>,
    pinned: Vec<Expr>,
    used: TimeUse,
}

impl Reader<'_> {
    fn is_timed(&self, expr: &Expr) -> bool {
        expr.columns().contains(self.time.column.as_str())
    }

    fn is_storable(&self, expr: &Expr) -> bool {
        expr.reads_columns() && is_stable(expr, self.table, self.context)
    }

    /// Whether the types of its columns say that they have few values. Those are kept whole, to serve other queries.
    fn has_few_values(&self, expr: &Expr) -> bool {
        expr.columns().into_iter().filter_map(|name| self.table.column(name)).all(|column| {
            let own = &column.data_type;
            own.name == "LowCardinality"
                || own.base().name.starts_with("Enum")
                || own.integer_bits().is_some_and(|bits| bits <= 16)
        })
    }

    /// Something that is grouped by, or compared with a constant.
    fn value(&mut self, expr: &Expr) {
        if self.is_timed(expr) {
            self.used.add(expr, self.time, self.context.zone);
            let others = expr.columns().into_iter().filter(|name| *name != self.time.column);
            self.dimensions.extend(others.map(Expr::column));
        } else if self.has_few_values(expr) {
            self.dimensions.extend(expr.columns().into_iter().map(Expr::column));
        } else if expr.as_column().is_some() || self.is_storable(expr) && expr.function() != Some("toString") {
            self.dimensions.push(expr.clone());
        } else {
            expr.args.iter().for_each(|arg| self.value(arg));
        }
    }

    fn condition(&mut self, condition: &Expr, pins: bool) {
        match condition.as_call() {
            Some(("and" | "or" | "not", parts)) => parts.iter().for_each(|part| self.condition(part, false)),
            // The constant changes with a variable, so it stays out of the rollup.
            Some((
                test @ ("equals" | "in" | "globalIn" | "notEquals" | "notIn" | "globalNotIn"),
                [value, constant],
            )) if !constant.reads_columns() && !self.is_timed(value) => {
                let known = self.dimensions.len();
                self.value(value);
                let pinned = self.dimensions[known..].iter().filter(|_| pins && !test.to_lowercase().contains("not"));
                self.pinned.extend(pinned.cloned());
            }
            _ => self.value(condition),
        }
    }

    /// What to store for an aggregate.
    fn measures(&mut self, mut wanted: Aggregate) -> Vec<Aggregate> {
        for condition in std::mem::take(&mut wanted.conditions) {
            if self.is_timed(&condition) || !self.is_storable(&condition) {
                self.condition(&condition, false);
            } else {
                wanted.conditions.push(condition);
            }
        }
        let is_plain_number = |arg: &Expr| {
            let mut columns = arg.columns().into_iter().filter_map(|name| self.table.column(name));
            arg.function().is_some_and(|name| name.starts_with("toFloat"))
                || columns.all(|column| !column.data_type.is_decimal() && !column.data_type.is_temporal())
        };
        match (wanted.function.as_str(), wanted.args.as_slice(), wanted.quantile()) {
            _ if !wanted.container.is_empty() || wanted.or_null => vec![wanted],
            ("avg", [value], _) => {
                let counted = [wanted.conditions.clone(), has_value(value.clone(), self.table)].concat();
                let sum = Aggregate { function: "sum".to_owned(), ..wanted }.simplified(self.table);
                vec![sum, Aggregate::new("count", Vec::new(), counted)]
            }
            // One sketch answers every level, and a t-digest is a tenth the size of `quantile`'s sample.
            (_, [value, ..], Some(quantile)) => {
                let algorithm = if quantile.algorithm.is_empty() && is_plain_number(value) {
                    "TDigest"
                } else {
                    quantile.algorithm
                };
                let sketch = Quantile { algorithm, levels: vec![Expr::literal(0.5)], plural: false, ..quantile };
                vec![Aggregate { function: sketch.function(), params: sketch.params(), ..wanted }]
            }
            _ => vec![wanted],
        }
    }
}
