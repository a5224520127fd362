//! A raw table and its rollups, sound or not.

use itertools::Itertools;

use super::clock::{Clock, DAY};
use super::dice::Dice;

/// `v` holds eighths, so that its sums are exact and can order rows. `w` holds any float.
const COLUMNS: &str = "id UInt64, \
    site {String|LowCardinality(String)|LowCardinality(Nullable(String))|Nullable(String)|Enum8('a' = 1, 'b' = 2, 'c' = 3)}, \
    status {UInt16|Int32|Nullable(UInt16)}, path {String|LowCardinality(String)}, \
    price {Decimal(9, 2)|Float32|Decimal(18, 4)|Int8}, \
    v {Float64|Nullable(Float64)|Float32}, w {Float64|Nullable(Float64)}, n {Int64|UInt8|Nullable(Int32)|UInt32}, \
    amount {Decimal(18, 2)|Nullable(Decimal(9, 2))|Decimal(38, 8)}, user {UInt64|String|Nullable(UInt32)}, \
    xs Array(Int32), attrs Map(String, String), hits Map(String, UInt64)";

const DIMENSIONS: [&str; 11] = [
    "site",
    "site",
    "site",
    "status",
    "status",
    "path",
    "price",
    "intDiv(status, 100)",
    "attrs['plan']",
    "lower(path)",
    "status >= 500",
];

pub(super) const CONDITIONS: [&str; 6] = [
    "{status {>=|>|<|=|!=} {200|404|500}|status {IN|NOT IN} ({200|404, 500|200, 500})}",
    "{site {=|!=} '{a|b}'|site {IN|NOT IN} ('a'{|, 'b'})}",
    "{site IS NOT NULL|status IS NOT NULL|status BETWEEN 200 AND 404}",
    "{path LIKE '/a%'|path != ''|startsWith(path, '/b')}",
    "{v > 0|n != 3|v IS NOT NULL}",
    "(site = 'a' OR status = 500)",
];

/// `?` is a condition.
const MEASURES: [&str; 22] = [
    "sum({v|n|amount|w})",
    "sum({v|n|amount|w})",
    "count({v|n|site})",
    "{min|max}({v|n|amount|path|ts})",
    "{min|max}({v|n|amount})",
    "avg({v|n|amount|w})",
    "countIf(?)",
    "sum({?|toUInt32(?)|if(?, 1, 0)|if(?, n, 0)|v * 2|length(path)})",
    "{sum|min|max|avg}If({v|n|amount}, ?)",
    "{sum|min|max|avg}OrNull({v|n})",
    "{sum|max}OrNullIf({v|n}, ?)",
    "{uniq|uniqExact|uniqCombined|uniqCombined64|uniqHLL12|uniqCombined(14)}({user|user|user, path})",
    "{uniq|uniqExact}If(user, ?)",
    "{argMin|argMax}({v|path|site|n}, {id|(ts, id)})",
    "{quantile(0.9)|quantiles(0.5, 0.9)|median}({v|n|amount})",
    "{quantileTDigest(0.75)|quantilesTDigest(0.5, 0.99)}({v|w|n})",
    "{quantileTiming(0.5)|quantilesTiming(0.5, 0.9)|quantileDD(0.01, 0.5)|quantileBFloat16(0.5)}({v|n})",
    "{quantileIf(0.5)|quantileTDigestIf(0.9)|quantilesTimingIf(0.5, 0.9)}({v|n}, ?)",
    "{sum|min|max|uniq|avg|count|groupUniqArray}Array(xs)",
    "{sumMap(hits)|maxMap(hits)|sumMap(mapKeys(hits), mapValues(hits))|avgMap(hits)|sumMapIf(hits, ?)}",
    "{groupUniqArray({path|status})|groupBitOr(id)|groupBitAnd(id)}",
    "{sumArrayIf(xs, ?)|argMaxIf(v, id, ?)|count(if(?, 1, NULL))}",
];

#[derive(Clone, PartialEq)]
pub(super) struct Measure {
    pub(super) function: String,
    /// The parameters and the arguments, each in their parentheses.
    pub(super) rest: String,
}

impl Measure {
    pub(super) fn draw(dice: &mut Dice) -> Self {
        let condition = dice.one_of(&CONDITIONS);
        Self::of(&dice.one_of(&MEASURES).replace('?', &condition))
    }

    fn of(call: &str) -> Self {
        let (function, rest) = call.split_at(call.find('(').unwrap());
        Self { function: function.into(), rest: rest.into() }
    }

    pub(super) fn call(&self) -> String {
        self.with("")
    }

    fn with(&self, combinator: &str) -> String {
        format!("{}{combinator}{}", self.function, self.rest)
    }

    pub(super) fn parameters(&self) -> &str {
        self.rest.find(")(").map_or("", |end| &self.rest[..=end])
    }

    pub(super) fn arguments(&self) -> &str {
        &self.rest[self.parameters().len() + 1..self.rest.len() - 1]
    }

    /// The view's expression, and what a cascade makes of the column `@`.
    fn stored(&self, dice: &mut Dice, engine: &str) -> (String, String) {
        let adds = ["count", "countIf", "sum", "sumIf", "sumArray"].contains(&self.function.as_str());
        let simple = format!("{}SimpleState(@)", self.function);
        match self.function.as_str() {
            _ if adds && engine != "AggregatingMergeTree" && dice.percent(85) => (self.call(), "sum(@)".into()),
            "sum" | "min" | "max" | "groupBitOr" if dice.percent(50) => (self.with("SimpleState"), simple),
            "count" if self.rest == "()" && dice.percent(40) => {
                ("sumSimpleState(toUInt64(1))".into(), "sumSimpleState(@)".into())
            }
            _ => (self.with("State"), format!("{}MergeState{}(@)", self.function, self.parameters())),
        }
    }
}

#[derive(Clone)]
pub(super) struct Rollup {
    pub(super) name: String,
    /// The length of a bucket in seconds, and its expression over raw.
    pub(super) grain: i64,
    pub(super) bucket: String,
    pub(super) dimensions: Vec<String>,
    pub(super) measures: Vec<Measure>,
    pub(super) filter: Option<String>,
    /// No merge can make it differ from raw.
    pub(super) sound: bool,
    /// It has a table of its own name, and reads raw.
    pub(super) direct: bool,
    pub(super) select: String,
    pub(super) statements: Vec<String>,
    time_column: &'static str,
    engine: &'static str,
    continuations: Vec<String>,
}

pub(super) fn raw_table(dice: &mut Dice, clock: &Clock) -> String {
    let day = if clock.has_day { ", day Date {DEFAULT|MATERIALIZED} toDate(ts)" } else { "" };
    let by_time = if clock.column_type.starts_with("Date") { "toYYYYMM(ts)" } else { "id % 2" };
    dice.text(&format!(
        "CREATE TABLE ev (ts {}{day}, {COLUMNS}) ENGINE = MergeTree {{|PARTITION BY {by_time}}} ORDER BY {{ts|(path, ts)}}",
        clock.column_type
    ))
}

impl Rollup {
    pub(super) fn draw(dice: &mut Dice, clock: &Clock, name: String, earlier: &[Self]) -> Self {
        let model = (!earlier.is_empty() && dice.percent(60)).then(|| dice.pick(earlier));
        if let Some(parent) =
            model.filter(|parent| parent.direct && parent.grain < DAY && parent.bucket.starts_with("toStartOf"))
            && dice.percent(50)
        {
            return parent.cascade(dice, clock, name);
        }
        let (grain, bucket) = clock.stored_bucket(dice, model.map_or(60, |model| model.grain));
        let engine = *dice.pick(&["AggregatingMergeTree", "AggregatingMergeTree", "SummingMergeTree", "MergeTree"]);
        let dimensions = match model {
            Some(model) if dice.percent(70) => model.dimensions.clone(),
            _ => dice.some(&DIMENSIONS, 1, 4).into_iter().map(String::from).collect(),
        };
        let measures: Vec<Measure> = model.map(|model| model.measures.clone()).unwrap_or_else(|| {
            let count = dice.percent(80).then(|| Measure::of("count()"));
            let others = (0..dice.between(2, 7)).map(|_| Measure::draw(dice));
            count.into_iter().chain(others).unique_by(Measure::call).collect()
        });
        let filter = dice.percent(20).then(|| dice.one_of(&CONDITIONS));
        let (mut stored, continuations): (Vec<_>, Vec<_>) = measures.iter().map(|own| own.stored(dice, engine)).unzip();
        let spoiled = dice.percent(6);
        if spoiled {
            stored[0] = measures[0].call();
        }
        let reads_time =
            measures.iter().any(|measure| measure.arguments().split([' ', ',', '(']).any(|word| word == "ts"));
        let time_column = if !reads_time && bucket != "day" && dice.percent(40) { "ts" } else { "bucket" };
        let counted = measures[0].call() == "count()";
        let mut rollup = Self {
            name,
            grain,
            bucket,
            dimensions,
            measures,
            filter,
            sound: !spoiled && (counted || engine != "SummingMergeTree"),
            direct: dice.percent(80),
            select: String::new(),
            statements: Vec::new(),
            time_column,
            engine,
            continuations,
        };
        let from = rollup.filter.as_ref().map_or("ev".into(), |filter| format!("ev WHERE {filter}"));
        rollup.define(dice, [vec![rollup.bucket.clone()], rollup.dimensions.clone(), stored].concat(), &from);
        rollup
    }

    fn cascade(&self, dice: &mut Dice, clock: &Clock, name: String) -> Self {
        let bucket = clock.coarser(dice, self.time_column);
        let kept = self.dimensions.len() - usize::from(dice.percent(40));
        let columns = self.columns();
        let continued = self.continuations.iter().zip(&columns[1 + self.dimensions.len()..]);
        let continued = continued.map(|(continuation, column)| continuation.replace('@', column)).collect();
        let mut rollup = Self {
            name,
            grain: DAY,
            bucket: bucket.replacen(self.time_column, &self.bucket, 1),
            dimensions: self.dimensions[..kept].to_vec(),
            direct: false,
            ..self.clone()
        };
        rollup.define(dice, [vec![bucket], columns[1..=kept].to_vec(), continued].concat(), &self.name);
        rollup
    }

    fn columns(&self) -> Vec<String> {
        let dimension =
            |(at, own): (usize, &String)| if own.contains([' ', '(', '[']) { format!("d{at}") } else { own.clone() };
        let measures = (0..self.measures.len()).map(|at| format!("m{at}"));
        [self.time_column.into()]
            .into_iter()
            .chain(self.dimensions.iter().enumerate().map(dimension))
            .chain(measures)
            .collect()
    }

    fn define(&mut self, dice: &mut Dice, items: Vec<String>, from: &str) {
        let (name, columns) = (&self.name, self.columns());
        let items = items
            .iter()
            .zip(&columns)
            .map(|(item, column)| if item == column { item.clone() } else { format!("{item} AS {column}") });
        let mut key = columns[..=self.dimensions.len()].to_vec();
        self.select = format!("SELECT {} FROM {from} GROUP BY {}", items.format(", "), key.join(", "));
        key.rotate_left(dice.between(0, 1) as usize);
        if key.len() > 1 && dice.percent(4) {
            key.pop();
            self.sound = false;
        }
        let storage = format!("ENGINE = {} ORDER BY ({}) SETTINGS allow_nullable_key = 1", self.engine, key.join(", "));
        self.statements = match self.direct || dice.percent(40) {
            true => vec![
                format!("CREATE TABLE {name} {storage} EMPTY AS {}", self.select),
                format!("CREATE MATERIALIZED VIEW {name}_view TO {name} AS {}", self.select),
            ],
            false => vec![format!("CREATE MATERIALIZED VIEW {name} {storage} AS {}", self.select)],
        };
    }
}
