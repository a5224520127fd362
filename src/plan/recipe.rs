//! Deriving each aggregate from partial results that pieces can supply.
//!
//! ```sql
//! SELECT avg(v), countIf(site = 'a'), uniq(site) FROM raw
//! ```
//! becomes
//! ```sql
//! SELECT sum(_m0) / sum(_m1), sumIf(_m1, _k0), uniq(_k1) FROM (
//!   SELECT site = 'a' AS _k0, site AS _k1, total AS _m0, n AS _m1 FROM rollup UNION ALL ...
//! )
//! ```

use super::binding::Translator;
use super::question::{Question, place};
use crate::catalog::{Measure, Rollup, State, Storage};
use crate::model::{Aggregate, Output, Quantile, has_value, is_never_null, is_test};
use crate::reason::{Code, Reason};
use crate::sql::Expr;
use crate::sql::compose::nth;
use crate::sql::types::Type;

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Recipe {
    /// What each piece groups by, over raw: the question's keys, and then those that measures need.
    pub(super) keys: Vec<Expr>,
    pub(super) partials: Vec<(Aggregate, Storage)>,
    /// For each of the block's aggregates, its value over `_k` and `_m` columns.
    pub(super) finals: Vec<Expr>,
    /// The sketch that answers a `quantile`, if that is another function.
    pub(super) borrowed_sketch: Option<String>,
}

impl Recipe {
    /// From what a rollup stores.
    pub(super) fn derive(question: &Question, aggregates: &[Aggregate], rollup: &Rollup) -> Result<Self, Reason> {
        let mut deriving =
            Deriving { question, rollup, recipe: Self { keys: question.keys.clone(), ..Self::default() } };
        for aggregate in aggregates {
            let value = deriving.value(aggregate).ok_or_else(|| deriving.failure(aggregate))?;
            deriving.recipe.finals.push(value);
        }
        Ok(deriving.recipe)
    }

    /// From raw alone, with each aggregate as its own partial result.
    pub(super) fn of_raw(question: &Question, aggregates: &[Aggregate]) -> Self {
        let mut recipe = Self { keys: question.keys.clone(), ..Self::default() };
        for aggregate in aggregates {
            let call = aggregate.call();
            let function = call.function().unwrap_or_default().to_owned();
            let state = Storage::State(State { function, params: aggregate.params.clone(), arguments: Vec::new() });
            let storage = aggregate.rejoined_by().filter(|_| !aggregate.or_null).map_or(state, Storage::Value);
            let column = nth("_m", place(&mut recipe.partials, &(aggregate.clone(), storage.clone())));
            recipe.finals.push(storage.merge("", column, None));
        }
        recipe
    }
}

/// The block's aggregates in the model's terms.
pub(super) fn modelled(question: &Question) -> Result<Vec<Aggregate>, Reason> {
    let model =
        |call: &Expr| match Aggregate::parse(call, question.table) {
            Some((aggregate, output))
                if output == Output::default() && !call.function().is_some_and(|name| name.contains("State")) =>
            {
                Ok(aggregate)
            }
            _ => Err(Code::UnsupportedFunction
                .because(format!("{call} is not among the functions that rollups can answer."))),
        };
    question.block.aggregates.iter().map(model).collect()
}

fn is_plain_number(data_type: &Type) -> bool {
    data_type.is_number() && !data_type.is_decimal()
}

fn null_if(condition: Expr, value: Expr) -> Expr {
    Expr::call("if", [condition, Expr::literal("NULL"), value])
}

struct Deriving<'a> {
    question: &'a Question<'a>,
    rollup: &'a Rollup,
    recipe: Recipe,
}

impl<'a> Deriving<'a> {
    fn value(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let ways = [Self::over_dimensions, Self::stored, Self::weighted_sum, Self::average, Self::borrowed_quantile];
        ways.into_iter().find_map(|way| {
            let (keys, partials) = (self.recipe.keys.len(), self.recipe.partials.len());
            way(self, wanted).or_else(|| {
                self.recipe.keys.truncate(keys);
                self.recipe.partials.truncate(partials);
                None
            })
        })
    }

    /// Whether the expression is the same for all rows behind one of the rollup's.
    fn is_dimensional(&self, expr: &Expr) -> bool {
        let mut translator = Translator::new(self.question, self.rollup);
        translator.stored(expr).is_ok()
            && translator.used.grains.iter().all(|grain| self.rollup.grain().always_nests_in(grain))
    }

    fn lift(&mut self, expr: &Expr) -> Expr {
        self.question.lift(expr, &mut self.recipe.keys)
    }

    /// `uniq(site)`, `max(toDate(ts))`: the values are all there, only not as often.
    fn over_dimensions(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let inputs = || wanted.args.iter().chain(&wanted.conditions);
        (wanted.ignores_repeats()
            && inputs().any(Expr::reads_columns)
            && inputs().all(|input| self.is_dimensional(input)))
        .then(|| {
            let args = wanted.args.iter().map(|arg| self.lift(arg)).collect();
            let conditions = wanted.conditions.iter().map(|condition| self.lift(condition)).collect();
            Aggregate { args, conditions, ..wanted.clone() }.call()
        })
    }

    /// The measure that has most of the wanted conditions built in, with the rest as one condition over keys.
    fn find(
        &mut self,
        wanted: &Aggregate,
        fits: impl Fn(&Aggregate) -> bool,
    ) -> Option<(&'a Measure, Expr, Option<Expr>)> {
        let rest = |own: &Aggregate| {
            wanted.conditions.iter().filter(|condition| !own.conditions.contains(condition)).collect::<Vec<_>>()
        };
        let usable = self.rollup.measures.iter().filter(|Measure { aggregate: own, .. }| {
            // `-OrNull` can be added only where each partial result stands for at least one row.
            let nulls_agree = own.or_null == wanted.or_null
                || wanted.or_null && own.conditions.is_empty() && own.container.is_empty();
            own.args == wanted.args
                && own.container == wanted.container
                && nulls_agree
                && fits(own)
                && own.conditions.iter().all(|condition| wanted.conditions.contains(condition))
                && rest(own).into_iter().all(|condition| self.is_dimensional(condition))
        });
        let measure =
            usable.min_by_key(|measure| wanted.conditions.len().saturating_sub(measure.aggregate.conditions.len()))?;
        // `if` and `AND` take any number for a condition, but `-If` does not.
        let flag = |condition: &Expr| match is_test(condition) {
            true => self.lift(condition),
            false => self.lift(condition).with("notEquals", Expr::literal(0)),
        };
        let condition = Expr::all(rest(&measure.aggregate).into_iter().map(flag));
        let column = nth("_m", place(&mut self.recipe.partials, &(measure.aggregate.clone(), measure.storage.clone())));
        Some((measure, column, condition))
    }

    fn stored(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let quantile = wanted.quantile();
        let (measure, column, condition) = self.find(wanted, |own| match (&quantile, own.quantile()) {
            (Some(wanted), Some(stored)) => wanted.same_sketch(&stored) && own.container != "Map",
            _ => own.function == wanted.function && own.params == wanted.params,
        })?;
        let adds_null = wanted.or_null && !measure.aggregate.or_null;
        let Storage::State(state) = &measure.storage else {
            return Some(measure.storage.merge(if adds_null { "OrNull" } else { "" }, column, condition));
        };
        let skips_nulls = !wanted.args.iter().all(|arg| is_never_null(arg, self.question.table));
        let merged = match &quantile {
            Some(quantile) => state.merge_as(quantile, "", column, condition.clone()),
            None => measure.storage.merge("", column, condition.clone()),
        };
        let is_timing = quantile.as_ref().is_some_and(|own| own.algorithm.starts_with("Timing"));
        let is_one_of_several =
            quantile.is_some_and(|own| !own.plural) && measure.aggregate.quantile().is_some_and(|own| own.plural);
        if is_one_of_several && state.arguments.first().is_none_or(Type::is_nullable) && skips_nulls {
            // Such a state does not remember that all of its values were NULL. It then gives NaN, as it does where all
            // were NaN, or negative in a timing.
            let argument = state.arguments.first().filter(|own| is_plain_number(own))?;
            let ambiguous = is_timing || argument.is_float();
            let all_null = if ambiguous { self.all_null(wanted)? } else { merged.clone().apply("isNaN") };
            return Some(null_if(all_null, merged));
        }
        if !adds_null {
            return Some(merged);
        }
        // `-Merge` takes no `-OrNull`. Of NULLs alone, a distinct count is 0 and the others are NULL already.
        let rows = Aggregate::new("count", Vec::new(), condition.into_iter().collect()).call();
        (!skips_nulls || !wanted.function.starts_with("uniq"))
            .then(|| null_if(rows.with("equals", Expr::literal(0)), merged))
    }

    /// Whether the aggregate has met no value but NULL, as another measure of the same values tells.
    fn all_null(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let of = |function| Aggregate::new(function, wanted.args.clone(), wanted.conditions.clone());
        let values = wanted.args.iter().flat_map(|arg| has_value(arg.clone(), self.question.table));
        let count = Aggregate::new("count", Vec::new(), wanted.conditions.iter().cloned().chain(values).collect());
        let counted = self.value(&count).map(|count| count.with("equals", Expr::literal(0)));
        counted.or_else(|| {
            Some(["min", "max", "sum", "avg"].into_iter().find_map(|own| self.value(&of(own)))?.apply("isNull"))
        })
    }

    /// `sum(status)`: each value counts as often as it has rows.
    fn weighted_sum(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let ("sum", [value], "", false) =
            (wanted.function.as_str(), wanted.args.as_slice(), wanted.container, wanted.or_null)
        else {
            return None;
        };
        self.is_dimensional(value).then_some(())?;
        let (measure, rows, condition) =
            self.find(&Aggregate::new("count", Vec::new(), wanted.conditions.clone()), |own| own.is_row_count())?;
        // A product of decimals is as narrow as its wider factor.
        let column = value.as_column().and_then(|name| self.question.table.column(name));
        let is_decimal = column.is_some_and(|column| column.data_type.is_decimal());
        let rows = if is_decimal { rows.with("toDecimal128", Expr::literal(0)) } else { rows };
        Some(measure.storage.merge("", self.lift(value).with("multiply", rows), condition))
    }

    fn average(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let ("avg", [value], "") = (wanted.function.as_str(), wanted.args.as_slice(), wanted.container) else {
            return None;
        };
        let table = self.question.table;
        let sum = Aggregate { function: "sum".to_owned(), ..wanted.clone() }.simplified(table);
        let count =
            Aggregate::new("count", Vec::new(), [wanted.conditions.clone(), has_value(value.clone(), table)].concat());
        Some(self.value(&sum)?.apply("toFloat64").with("divide", self.value(&count)?))
    }

    /// `quantile` promises no algorithm, so a t-digest will do. Other sketches bound the error in value, not in rank.
    fn borrowed_quantile(&mut self, wanted: &Aggregate) -> Option<Expr> {
        let quantile =
            wanted.quantile().filter(|quantile| quantile.algorithm.is_empty() && wanted.container.is_empty())?;
        let sketch = Quantile { algorithm: "TDigest", ..quantile };
        let value = self.stored(&Aggregate { function: sketch.function(), ..wanted.clone() })?;
        // Of other types, `quantile` gives a value of that type.
        let is_plain = |(own, storage): &(Aggregate, Storage)| {
            own.args == wanted.args
                && matches!(storage, Storage::State(state) if state.arguments.first().is_some_and(is_plain_number))
        };
        self.recipe.partials.iter().any(is_plain).then_some(())?;
        self.recipe.borrowed_sketch = Some("quantileTDigest".to_owned());
        Some(if sketch.plural { value.cast("Array(Float64)") } else { value.apply("toFloat64") })
    }

    fn failure(&self, wanted: &Aggregate) -> Reason {
        let unconditional = Aggregate { conditions: Vec::new(), ..wanted.clone() };
        let mut trial = Deriving { recipe: Recipe::default(), ..*self };
        let blocking = wanted.conditions.iter().find(|condition| !self.is_dimensional(condition));
        let is_null_test = |condition: &Expr| condition.function() == Some("isNotNull");
        match blocking.filter(|condition| !is_null_test(condition) && trial.value(&unconditional).is_some()) {
            Some(condition) => {
                Code::MissingState.because(format!("It stores no {wanted}, and cannot tell where {condition}."))
            }
            None => {
                Code::MissingState.because(format!("It stores nothing that gives {wanted}.{}", self.rollup.refusals()))
            }
        }
    }
}
