//! A rollup that does not exist yet, and its DDL.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::need::Need;
use crate::catalog::{State, Storage, Store};
use crate::model::{Aggregate, Axis, Context, Form, Reading};
use crate::sql::ddl::Definition;
use crate::sql::print::name;
use crate::sql::types::Type;
use crate::sql::{Expr, Op, TableName, quote};
use crate::time::{DAY, Grain, HOUR, Zone};

/// Grafana's steps are multiples of these. Each has the word that names its tables.
const BUCKETS: [(&str, &str); 5] = [
    ("toStartOfMinute", "1m"),
    ("toStartOfFiveMinutes", "5m"),
    ("toStartOfTenMinutes", "10m"),
    ("toStartOfHour", "hourly"),
    ("toStartOfDay", "daily"),
];
/// Sketches are kilobytes each, so a granule of the usual 8192 rows would be read for a few of them.
const GRANULE_WITH_STATES: u32 = 256;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Bucket {
    pub(super) expr: Expr,
    pub(super) grain: Grain,
    data_type: String,
    word: &'static str,
}

impl Bucket {
    /// The coarsest that serves the need, and the hour if that is finer: it leaves less of a range to raw.
    pub(super) fn for_need(need: &Need, time: &Axis, context: Context) -> Vec<Self> {
        let zone = need.grains.iter().map(Grain::zone).find(|zone| **zone != Zone::UTC).cloned().unwrap_or(Zone::UTC);
        let column = Expr::column(&time.column);
        if matches!(time.reading.form, Form::Date(_)) {
            let (grain, data_type) = (time.reading.grain.clone(), time.data_type.to_string());
            return vec![Self { expr: column, grain, data_type, word: "daily" }];
        }
        let instant = if time.data_type.is_temporal() { column } else { column.apply("toDateTime") };
        let bucket = |(function, word): (&str, &'static str)| {
            // Hours are the same in most zones, and one spelling lets queries share a rollup.
            let is_shared = word != "daily" && Grain::fixed(HOUR).always_nests_in(&Grain::local(DAY, &zone));
            let zone = Expr::string(if is_shared { "UTC" } else { zone.name() });
            let expr = instant.clone().with(function, zone.clone());
            let grain = Reading::of(&expr, time, context.zone)?.grain;
            Some(Self { expr, grain, data_type: format!("DateTime({zone})"), word })
        };
        let fitting = BUCKETS.into_iter().filter_map(bucket).filter(|own| own.serves(need)).collect_vec();
        let kept = |(at, own): &(usize, &Self)| at + 1 == fitting.len() || own.word == "hourly";
        fitting.iter().enumerate().filter(kept).map(|(_, own)| own.clone()).collect()
    }

    pub(super) fn serves(&self, need: &Need) -> bool {
        need.grains.iter().all(|grain| self.grain.always_nests_in(grain))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Design {
    pub(super) bucket: Bucket,
    /// In the order of the sorting key.
    pub(super) dimensions: Vec<Expr>,
    /// How many of them come before the time.
    leading: usize,
    measures: Vec<Aggregate>,
}

/// The table that designs are for.
pub(super) struct Site<'a> {
    pub(super) raw: &'a Store,
    pub(super) types: &'a HashMap<Expr, Type>,
    /// How long raw keeps its rows.
    pub(super) raw_days: Option<i64>,
}

/// A column of a design.
pub(super) struct Stored {
    pub(super) name: String,
    data_type: String,
    expr: Expr,
}

impl Stored {
    pub(super) fn is_state(&self) -> bool {
        self.data_type.starts_with("AggregateFunction")
    }
}

/// Whether an expression follows from some dimensions.
pub(super) fn follows(expr: &Expr, dimensions: &[Expr]) -> bool {
    dimensions.contains(expr) || expr.as_column().is_none() && expr.args.iter().all(|arg| follows(arg, dimensions))
}

/// Without those that follow from the others, in one order for each set.
pub(super) fn reduced(dimensions: impl IntoIterator<Item = Expr>) -> Vec<Expr> {
    let all = dimensions.into_iter().unique().sorted_by_cached_key(Expr::to_string).collect_vec();
    let is_own = |expr: &&Expr| expr.as_column().is_some() || !expr.args.iter().all(|arg| follows(arg, &all));
    all.iter().filter(is_own).cloned().collect()
}

/// The call that fills a measure's column.
pub(super) fn stored_call(measure: &Aggregate) -> Expr {
    let function = measure.call().function().unwrap_or_default().to_owned();
    let state = Storage::State(State { function, params: measure.params.clone(), arguments: Vec::new() });
    measure.rejoined_by().map_or(state, Storage::Value).from_rows(measure)
}

impl Design {
    /// With the measures of these needs, and a key that begins with what most of their weight filters on.
    pub(super) fn new(bucket: &Bucket, dimensions: &[Expr], needs: &[(&Need, f64)]) -> Self {
        let pinning = |dimension: &Expr| {
            needs.iter().filter(|(need, _)| need.pinned.contains(dimension)).map(|(_, weight)| weight).sum::<f64>()
        };
        let dimensions = dimensions.iter().cloned().sorted_by(|a, b| pinning(b).total_cmp(&pinning(a))).collect_vec();
        let half = needs.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
        let leading = dimensions.iter().take_while(|dimension| pinning(dimension) >= half).count();
        let derived = |expr: &Expr| follows(expr, &dimensions);
        let wanted = needs.iter().flat_map(|(need, _)| &need.measures).cloned().filter_map(|mut measure| {
            measure.conditions.retain(|condition| !derived(condition));
            let is_dimensional =
                measure.ignores_repeats() && measure.args.iter().chain(&measure.conditions).all(derived);
            (!is_dimensional).then_some(measure)
        });
        let measures = wanted.unique().collect();
        Self { bucket: bucket.clone(), dimensions, leading, measures }
    }

    /// The expressions whose types [`Self::columns`] needs.
    pub(super) fn typed(&self) -> impl Iterator<Item = Expr> {
        self.dimensions
            .iter()
            .filter(|own| own.as_column().is_none())
            .cloned()
            .chain(self.measures.iter().map(stored_call))
    }

    pub(super) fn suggested_name(&self, raw: &TableName) -> String {
        let by = self.dimensions.iter().take(3).map(words).join("_");
        let name = format!("{}_{}{}{by}", raw.name, self.bucket.word, if by.is_empty() { "" } else { "_by_" });
        name.chars().take(100).collect()
    }

    /// The bucket, the dimensions and the measures. What the server cannot evaluate is left out.
    pub(super) fn columns(&self, site: &Site) -> Vec<Stored> {
        let raw: &Definition = &site.raw.local;
        // An alias would hide raw's column of that name from the view's other expressions.
        let mut taken: HashSet<String> = raw.columns.iter().map(|column| column.name.clone()).collect();
        let mut stored = |wish: String, data_type: String, expr: &Expr| Stored {
            name: unused(&wish, &mut taken),
            data_type,
            expr: expr.clone(),
        };
        let mut columns = vec![stored("bucket".to_owned(), self.bucket.data_type.clone(), &self.bucket.expr)];
        for expr in &self.dimensions {
            columns.extend(match expr.as_column().and_then(|own| raw.column(own)) {
                Some(own) => {
                    Some(Stored { name: own.name.clone(), data_type: own.data_type.to_string(), expr: expr.clone() })
                }
                None => site.types.get(expr).map(|data_type| stored(words(expr), data_type.to_string(), expr)),
            });
        }
        for measure in &self.measures {
            let call = stored_call(measure);
            let Some(given) = site.types.get(&call) else { continue };
            let data_type = measure.rejoined_by().map_or(given.to_string(), |function| {
                format!("SimpleAggregateFunction({function}, {})", given.logical())
            });
            let inputs = measure.args.iter().chain(&measure.conditions).map(words);
            let function = if measure.quantile().is_some() { "quantiles" } else { &measure.function };
            let wish = if measure.is_row_count() {
                "row_count".to_owned()
            } else {
                [function.to_owned()].into_iter().chain(inputs).join("_")
            };
            columns.push(stored(wish, data_type, &call));
        }
        columns
    }

    /// The view's SELECT. `from` may go on with a WHERE.
    pub(super) fn select(&self, site: &Site, from: &str) -> String {
        let columns = self.columns(site);
        let item = |own: &Stored| match own.expr.as_column() {
            Some(column) if column == own.name => name(column),
            _ => format!("{} AS {}", own.expr, name(&own.name)),
        };
        let keys = self.keys(&columns).map(|own| name(&own.name)).join(", ");
        format!("SELECT\n    {}\nFROM {from}\nGROUP BY {keys}", columns.iter().map(item).join(",\n    "))
    }

    /// In the order of the sorting key.
    fn keys<'c>(&self, columns: &'c [Stored]) -> impl Iterator<Item = &'c Stored> {
        let (leading, rest) = self.dimensions.split_at(self.leading);
        let of = |exprs: &[Expr]| columns[1..].iter().filter(|own| exprs.contains(&own.expr)).collect_vec();
        [of(leading), vec![&columns[0]], of(rest)].into_iter().flatten()
    }

    /// The table and its view on one server. `on_cluster` follows each name.
    pub(super) fn statements(&self, site: &Site, table: &TableName, on_cluster: &str) -> [String; 2] {
        let columns = self.columns(site);
        let bucket = name(&columns[0].name);
        let mut settings = Vec::new();
        if columns.iter().any(Stored::is_state) {
            settings.push(format!("index_granularity = {GRANULE_WITH_STATES}"));
        }
        if self.keys(&columns).any(|own| Type::parse(&own.data_type).is_nullable()) {
            settings.push("allow_nullable_key = 1".to_owned());
        }
        // Hours and days are small enough to keep for a comparison with the year before.
        let least = if matches!(self.bucket.word, "hourly" | "daily") { 400 } else { 1 };
        let ttl = site.raw_days.map(|days| format!("\nTTL {bucket} + INTERVAL {} DAY", (2 * days).max(least)));
        let create = format!(
            "CREATE TABLE {}{on_cluster}\n(\n    {}\n)\nENGINE = {}AggregatingMergeTree\nPARTITION BY toYYYYMM({bucket})\nORDER BY ({}){}{}{}",
            written(table),
            columns.iter().map(|own| format!("{} {}", name(&own.name), own.data_type)).join(",\n    "),
            if site.raw.local.is_replicated() { "Replicated" } else { "" },
            self.keys(&columns).map(|own| name(&own.name)).join(", "),
            ttl.unwrap_or_default(),
            if settings.is_empty() { "" } else { "\nSETTINGS " },
            settings.join(", "),
        );
        let select = self.select(site, &written(&site.raw.local.name));
        [
            create,
            format!(
                "CREATE MATERIALIZED VIEW {}{on_cluster} TO {} AS\n{select}",
                written(&suffixed(table, "_view")),
                written(table)
            ),
        ]
    }

    /// The statements that create it, and those that undo that. The view goes first, or inserts would fail.
    pub(super) fn ddl(&self, site: &Site, table: &TableName) -> (Vec<String>, Vec<String>) {
        let cluster = site.raw.cluster.as_deref().map(quote::string);
        let on_cluster = cluster.as_ref().map(|cluster| format!(" ON CLUSTER {cluster}")).unwrap_or_default();
        let local = if cluster.is_some() { suffixed(table, "_local") } else { table.clone() };
        let mut create = Vec::from(self.statements(site, &local, &on_cluster));
        let mut dropped = vec![("VIEW", suffixed(&local, "_view")), ("TABLE", local.clone())];
        if let Some(cluster) = cluster {
            let engine =
                format!("Distributed({cluster}, {}, {})", quote::string(&local.database), quote::string(&local.name));
            create.push(format!(
                "CREATE TABLE {}{on_cluster} AS {} ENGINE = {engine}",
                written(table),
                written(&local)
            ));
            dropped.insert(0, ("TABLE", table.clone()));
        }
        (
            create,
            dropped.iter().map(|(kind, own)| format!("DROP {kind} IF EXISTS {}{on_cluster}", written(own))).collect(),
        )
    }
}

pub(super) fn suffixed(table: &TableName, suffix: &str) -> TableName {
    TableName::new(&table.database, format!("{}{suffix}", table.name))
}

fn written(table: &TableName) -> String {
    format!("{}.{}", name(&table.database), name(&table.name))
}

/// The columns and values in an expression, as part of a name.
fn words(expr: &Expr) -> String {
    let mut words = Vec::new();
    expr.visit(&mut |node| {
        if let Op::Column(text) | Op::Literal(text) = &node.op {
            words.extend(text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
        }
    });
    words.join("_").to_lowercase().chars().take(40).collect()
}

/// The wish, with a number after it if it is taken.
pub(super) fn unused(wish: &str, taken: &mut HashSet<String>) -> String {
    let mut names = (1..).map(|number| if number == 1 { wish.to_owned() } else { format!("{wish}_{number}") });
    names.find(|own| !own.is_empty() && taken.insert(own.clone())).unwrap_or_default()
}
