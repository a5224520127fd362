//! What is left of a view's meaning once its target has merged the rows.

use super::meaning::{Meaning, Role};
use super::{Dimension, Measure, Retention, Rollup, State, Storage, Store, Types};
use crate::model::{Aggregate, Axis, Block, Context, Form, Range, Reading, TimeUse, counted_condition};
use crate::reason::{Code, Reason};
use crate::sql::ddl::{Column, Definition};
use crate::sql::types::Type;
use crate::sql::{Expr, TableName};
use crate::time::{DAY, Interval, MINUTE, SECOND, Zone};

pub(super) struct Target<'a> {
    pub(super) raw: &'a Definition,
    pub(super) store: &'a Store,
    pub(super) types: &'a Types,
    pub(super) context: Context<'a>,
}

/// A column that holds the start of a bucket.
struct Bucket {
    time: Axis,
    expr: Expr,
    form: Form,
    stored: Axis,
}

fn lossy(message: String) -> Reason {
    Code::LossyMerge.because(message)
}

impl Target<'_> {
    fn table(&self) -> &Definition {
        &self.store.local
    }

    pub(super) fn rollup(&self, name: TableName, view: TableName, meaning: &Meaning) -> Result<Rollup, Reason> {
        match self.table().merging() {
            "MergeTree" if !meaning.aggregated => {
                return Err(Code::UnsupportedView.because("It copies rows without aggregating them."));
            }
            "MergeTree" | "AggregatingMergeTree" | "SummingMergeTree" => {}
            engine => {
                return Err(Code::UnsupportedTarget.because(format!("Its engine, {engine}, does not add rows up.")));
            }
        }
        let bucket = self.bucket(meaning)?;
        let mut rollup = Rollup {
            name,
            store: self.store.clone(),
            views: vec![view],
            filter: self.filter(meaning, &bucket.time)?,
            retention: Retention::of(self.table(), &bucket.stored, true, self.context),
            time: bucket.time,
            bucket: (bucket.expr, bucket.form),
            stored_time: bucket.stored,
            stored_filter: Vec::new(),
            dimensions: Vec::new(),
            measures: Vec::new(),
            refused_columns: Vec::new(),
            drops_zero_rows: false,
            exclusive: false,
        };
        for (name, role) in &meaning.columns {
            let Some(column) = self.table().column(name).filter(|_| *name != rollup.stored_time.column) else {
                continue;
            };
            if let Err(reason) = role.clone().and_then(|role| self.add(&mut rollup, column, role, meaning.aggregated)) {
                rollup.refused_columns.push((name.clone(), reason));
            }
        }
        self.add_implied_dimensions(&mut rollup);
        rollup.drops_zero_rows = self.table().merging() == "SummingMergeTree"
            && rollup.row_count().is_none()
            && !rollup.measures.iter().any(|measure| State::of(&measure.data_type).is_some());
        Ok(rollup)
    }

    /// Whether rows that differ in the column stay apart.
    fn in_key(&self, column: &str) -> bool {
        let names = |part: &Expr| match part.as_call() {
            Some(("toUnixTimestamp", [inner])) => inner.as_name() == Some(column),
            _ => part.as_name() == Some(column),
        };
        self.table().sorting_key.iter().chain(&self.table().partition_key).any(names)
    }

    fn keeps_apart(&self, column: &str) -> bool {
        self.table().merging() == "MergeTree" || self.in_key(column)
    }

    fn bucket(&self, meaning: &Meaning) -> Result<Bucket, Reason> {
        let candidates = meaning.columns.iter().filter_map(|(name, role)| match role {
            Ok(Role::Value(expr)) => self.as_bucket(self.table().column(name)?, expr),
            _ => None,
        });
        let (kept, merged): (Vec<_>, Vec<_>) = candidates.partition(|bucket| self.keeps_apart(&bucket.stored.column));
        // An integer cut into steps may be a histogram, and a time passed through may be just a dimension.
        let rank = |bucket: &Bucket| {
            let keyed = |part: &Expr| part.contains(&|node| node.as_name() == Some(&bucket.time.column));
            let in_raw_key = self.raw.sorting_key.iter().chain(&self.raw.partition_key).any(keyed);
            (!bucket.stored.data_type.is_temporal(), !in_raw_key, bucket.stored.reading.grain.length())
        };
        kept.into_iter().min_by_key(rank).ok_or_else(|| match merged.first() {
            Some(bucket) => {
                lossy(format!("{} is not in its sorting key, so merges mix buckets.", bucket.stored.column))
            }
            None => Code::UnsupportedView.because("It has no column with a bucket of time."),
        })
    }

    fn as_bucket(&self, column: &Column, expr: &Expr) -> Option<Bucket> {
        let (expr, zone) = (spelled_out(expr, self.raw, self.context), self.context.zone);
        let source = itertools::Itertools::exactly_one(expr.columns().into_iter()).ok()?;
        // The unit of an integer shows in how it is converted. Failing that, buckets are seldom under a minute.
        let readings = Axis::candidates(self.raw.column(source)?, zone).into_iter().filter_map(|time| {
            let reading = Reading::of(&expr, &time, zone).filter(|reading| reading.grain.length() % SECOND == 0)?;
            (time.data_type.is_temporal() || expr.as_column().is_none()).then_some((time, reading))
        });
        let (time, reading) = readings.min_by_key(|(_, reading)| reading.grain.length() < MINUTE)?;
        let mut stored = Axis::candidates(column, zone).pop()?;
        stored.reading.form = stored_form(&reading, &stored.reading.form)?;
        stored.reading.grain = reading.grain;
        Some(Bucket { time, expr, form: reading.form, stored })
    }

    /// The view's conditions, less those that only say which periods it fills: the proof finds those.
    fn filter(&self, meaning: &Meaning, time: &Axis) -> Result<Vec<Expr>, Reason> {
        let mut filter = Vec::new();
        for condition in &meaning.filter {
            let spelled = spelled_out(condition, self.raw, self.context);
            let pure = self.context.functions.is_pure(condition);
            let only_time = spelled.columns().iter().all(|column| *column == time.column);
            if Range::of(&spelled, time, self.context.zone).is_some() || meaning.refreshable && only_time && !pure {
                continue;
            }
            if !pure {
                return Err(Code::UnsupportedView.because(format!("Its filter {condition} can change its mind.")));
            }
            filter.extend(condition.reads_columns().then(|| condition.clone()));
        }
        Ok(filter)
    }

    fn add(&self, rollup: &mut Rollup, column: &Column, role: Role, aggregated: bool) -> Result<(), Reason> {
        let (name, stored) = (&column.name, Expr::column(&column.name));
        if column.expires {
            return Err(Code::UnsupportedTarget.because(format!("{name} has a TTL of its own.")));
        }
        let expr = match role {
            Role::Measure { aggregate, state } => return self.add_measure(rollup, column, aggregate, state),
            Role::Value(expr) => expr,
        };
        self.check_pure(&expr)?;
        if !self.keeps_apart(name) {
            let Some(function) = self.merged_by(column).filter(|function| !aggregated || function != "sum") else {
                return Err(lossy(format!("{name} is not in the sorting key, so merges lose its values.")));
            };
            let aggregate = Aggregate::new(&function, vec![expr], Vec::new()).simplified(self.raw);
            return self.add_measure(rollup, column, aggregate, false);
        }
        if expr.reads_columns() {
            let stored = conformed(stored, &column.data_type, &self.types.of(&expr, self.raw)?);
            rollup.dimensions.push(Dimension { expr, stored });
        } else {
            rollup.stored_filter.push(stored.with("equals", expr));
        }
        Ok(())
    }

    fn check_pure(&self, expr: &Expr) -> Result<(), Reason> {
        match is_stable(expr, self.raw, self.context) {
            true => Ok(()),
            false => Err(Code::UnsupportedFunction.because(format!("{expr} can change after it is stored."))),
        }
    }

    /// The function with which merges join a column's plain values.
    fn merged_by(&self, column: &Column) -> Option<String> {
        let table = self.table();
        if column.data_type.name == "SimpleAggregateFunction" {
            return Some(column.data_type.args.first()?.replace("sumWithOverflow", "sum"));
        }
        // A replicated engine's first arguments are strings.
        let listed = table.engine_args.last().filter(|list| list.as_literal().is_none());
        let summed = listed.is_none_or(|list| list.contains(&|node| node.as_name() == Some(&column.name)));
        (table.merging() == "SummingMergeTree" && column.data_type.is_number() && summed).then(|| "sum".to_owned())
    }

    fn add_measure(
        &self,
        rollup: &mut Rollup,
        column: &Column,
        aggregate: Aggregate,
        state: bool,
    ) -> Result<(), Reason> {
        aggregate.args.iter().chain(&aggregate.conditions).try_for_each(|expr| self.check_pure(expr))?;
        if aggregate.function.starts_with("any") {
            return Err(Code::UnsupportedFunction.because(format!("{aggregate} has no one right answer to be proven.")));
        }
        if self.table().merging() != "MergeTree" && self.in_key(&column.name) {
            return Err(lossy(format!("{} is in the sorting key, so merges drop equal results.", column.name)));
        }
        // The sum of a test that can be NULL also tells how often it held.
        if let ("sum", [tested], "") = (aggregate.function.as_str(), aggregate.args.as_slice(), aggregate.container)
            && let Some(counted) = counted_condition(tested)
        {
            let count = Aggregate::new("count", Vec::new(), [aggregate.conditions.clone(), counted].concat());
            rollup.measures.extend(self.measure(column, count, state).ok());
        }
        rollup.measures.push(self.measure(column, aggregate, state)?);
        Ok(())
    }

    fn measure(&self, column: &Column, mut aggregate: Aggregate, state: bool) -> Result<Measure, Reason> {
        let (name, data_type) = (&column.name, column.data_type.clone());
        let stored_state = State::of(&data_type);
        if state != stored_state.is_some() {
            return Err(lossy(format!("{name} is a {data_type}, which does not fit {aggregate}.")));
        }
        let Some(rejoined_by) = aggregate.rejoined_by() else {
            let state = stored_state.ok_or_else(|| {
                lossy(format!("{name} holds finished values of {aggregate}, which cannot be merged."))
            })?;
            let storage = Storage::State(state.clone());
            // Compared with the plain call too: `-StateIf` forgets that its argument can be NULL.
            let given = State::of(&self.types.of(&storage.from_rows(&aggregate), self.raw)?);
            let nullable = |arg: &Expr| self.types.of(arg, self.raw).map(|data_type| data_type.is_nullable());
            let nullable =
                aggregate.args.iter().map(nullable).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?;
            let same_nulls = nullable.iter().zip(&state.arguments).all(|(raw, own)| *raw == own.is_nullable());
            if given.is_none_or(|given| given.arguments != state.arguments) || !same_nulls {
                return Err(lossy(format!("{name} is a {data_type}, but raw's columns now have other types.")));
            }
            return Ok(Measure { aggregate, stored: Expr::column(name), storage, data_type });
        };
        if !state {
            self.check_plain(column, &aggregate, rejoined_by)?;
        }
        // A group has rows, so without a condition `-OrNull` changes nothing but the type.
        aggregate.or_null &= !aggregate.conditions.is_empty() || !aggregate.container.is_empty();
        let mut stored = if state { Expr::column(name).apply("finalizeAggregation") } else { Expr::column(name) };
        let wanted = match aggregate.function.as_str() {
            "count" if !aggregate.or_null => Type::named("UInt64"),
            _ => self.types.of(&aggregate.call(), self.raw)?,
        };
        if stored_state.is_none_or(|state| state.function != "count") {
            if aggregate.function == "count" && !aggregate.or_null && data_type.to_string().contains("Nullable") {
                stored = stored.with("ifNull", Expr::literal(0));
            }
            stored = conformed(stored, &data_type, &wanted);
        }
        Ok(Measure { aggregate, stored, storage: Storage::Value(rejoined_by), data_type })
    }

    fn check_plain(&self, column: &Column, aggregate: &Aggregate, rejoined_by: &str) -> Result<(), Reason> {
        let (name, base) = (&column.name, column.data_type.base());
        if self.table().merging() != "MergeTree" && self.merged_by(column).as_deref() != Some(rejoined_by) {
            let merges = self
                .merged_by(column)
                .map_or("keep any one of its values".to_owned(), |function| format!("take its {function}"));
            return Err(lossy(format!("{name} holds {aggregate}, but merges {merges}.")));
        }
        if rejoined_by == "sum" && (base.name == "Float32" || base.integer_bits().is_some_and(|bits| bits < 32)) {
            return Err(lossy(format!("{name} is a {base}, too narrow for a sum.")));
        }
        Ok(())
    }

    /// Columns that the rollup does not store, but that follow from its filter, its time or its dimensions.
    fn add_implied_dimensions(&self, rollup: &mut Rollup) {
        for column in &self.raw.columns {
            let expr = Expr::column(&column.name);
            if column.name == rollup.time.column || rollup.dimensions.iter().any(|dimension| dimension.expr == expr) {
                continue;
            }
            let pinned = rollup.filter.iter().find_map(|condition| match condition.as_call()? {
                ("equals", [left, value]) if *left == expr && value.as_literal().is_some() => Some(value.clone()),
                _ => None,
            });
            // As a constant, the value would stay in the rows of subtotals on 24.8.
            if let Some(stored) =
                pinned.map(|value| value.apply("materialize")).or_else(|| self.derived(rollup, column))
            {
                rollup.dimensions.push(Dimension { expr, stored: stored.cast(column.data_type.logical()) });
            }
        }
    }

    /// A column's default, computed from the rollup. An insert may have overridden it, which the proof would show.
    fn derived(&self, rollup: &Rollup, column: &Column) -> Option<Expr> {
        let time = Expr::column(&rollup.time.column);
        let partitions =
            self.raw.partition_key.iter().any(|part| part.contains(&|node| node.as_name() == Some(&column.name)));
        let default = match &column.default {
            Some(default) => Block::expression(default, self.raw, self.context).ok()?,
            None if partitions && column.data_type.name == "Date" => time.clone().apply("toDate"),
            None => return None,
        };
        let mut used = TimeUse::default();
        used.add(&default, &rollup.time, self.context.zone);
        let known = |name: &str| {
            name == rollup.time.column
                || !column.ordinary
                    && rollup.dimensions.iter().any(|dimension| dimension.expr.as_column() == Some(name))
        };
        let derivable = default.reads_columns()
            && default.columns().into_iter().all(known)
            && self.context.functions.is_pure(&default)
            && used.seams.is_empty()
            && used
                .grains
                .iter()
                .all(|grain| rollup.grain().nests_in(grain, Interval::ALL) || rollup.grain().always_nests_in(grain));
        derivable.then(|| {
            default.replace(&mut |node| match rollup.dimensions.iter().find(|dimension| dimension.expr == *node) {
                Some(dimension) => Some(dimension.stored.clone()),
                None => (*node == time).then(|| rollup.stored_start()),
            })
        })
    }
}

/// The form that a reading has once a column of the given form stores it.
fn stored_form(reading: &Reading, column: &Form) -> Option<Form> {
    let day_of = |zone: &Zone| reading.grain.length() % DAY == 0 && reading.grain.zone() == zone;
    match (&reading.form, column) {
        (Form::DateTime(_) | Form::DateTime64(_) | Form::Integer(SECOND), Form::DateTime(_) | Form::DateTime64(_)) => {
            Some(column.clone())
        }
        (Form::Date(day), Form::DateTime(zone) | Form::DateTime64(zone)) if day == zone => Some(column.clone()),
        (Form::DateTime(zone), Form::Date(_)) if day_of(zone) => Some(Form::Date(zone.clone())),
        (Form::DateTime(_), Form::Integer(_)) => Some(Form::Integer(SECOND)),
        (Form::Date(_), Form::Date(_)) | (Form::Integer(_) | Form::Digits(_), Form::Integer(_)) => {
            Some(reading.form.clone())
        }
        _ => None,
    }
}

fn conformed(stored: Expr, own: &Type, wanted: &Type) -> Expr {
    if own.logical() == *wanted { stored } else { stored.cast(wanted) }
}

/// Replaces each column that by default is a bucket of another time column, such as a `date`, with that default.
pub fn spelled_out(expr: &Expr, table: &Definition, context: Context) -> Expr {
    expr.replace(&mut |node| {
        let column = table.column(node.as_column()?).filter(|column| column.data_type.is_temporal())?;
        let default = Block::expression(column.default.as_ref()?, table, context).ok()?;
        let source = table.column(default.columns().first()?)?;
        let is_bucket = |axis: Axis| {
            Reading::of(&default, &axis, context.zone).is_some_and(|reading| reading.grain.length() >= MINUTE)
        };
        Axis::candidates(source, context.zone).into_iter().any(is_bucket).then_some(default.clone())
    })
}

/// Whether an expression's value changes only when stored rows do. An ALIAS column is computed at each read.
pub fn is_stable(expr: &Expr, table: &Definition, context: Context) -> bool {
    fn within(expr: &Expr, table: &Definition, context: Context, depth: usize) -> bool {
        let stable = |column: &Column| {
            let default = column.default.as_ref().and_then(|default| Block::expression(default, table, context).ok());
            depth < 4 && default.is_some_and(|default| within(&default, table, context, depth + 1))
        };
        let mut aliases =
            expr.columns().into_iter().filter_map(|name| table.column(name)).filter(|column| column.alias);
        context.functions.is_pure(expr) && aliases.all(stable)
    }
    within(expr, table, Context { now: None, ..context }, 0)
}
