//! A catalog made from DDL, with evidence that is stated rather than gathered.

use std::collections::HashMap;
use std::sync::Arc;

use rollhouse::catalog::{Family, Schema, Types};
use rollhouse::coverage::{Claim, Density, Evidence, Reads, Source, Standing};
use rollhouse::model::{Context, Functions};
use rollhouse::plan::{Plan, Setting, Subject, plan};
use rollhouse::sql::ddl::Definition;
use rollhouse::sql::types::Type;
use rollhouse::sql::{Expr, Op, TableName, parse, parse_expr};
use rollhouse::time::{Interval, Intervals, Nanos, Zone, nanos};

const DATABASE: &str = "db";
const NOW: &str = "2026-04-01T10:30:00Z";

pub(crate) struct World {
    functions: Functions,
    zone: Zone,
    family: Family,
    /// Raw's, then each rollup's.
    densities: Vec<Density>,
    standings: Vec<Standing>,
    always: bool,
}

fn instant(text: &str) -> Nanos {
    text.parse().map(nanos).unwrap_or_else(|_| Zone::UTC.instant(text.parse().unwrap()).unwrap())
}

impl World {
    /// The first table is the raw one. Each fact is one of these lines:
    ///
    /// ```text
    /// zone NAME                  the server's; UTC otherwise
    /// auto                       weigh costs; `always` otherwise
    /// rows TABLE N               spread over the year up to now
    /// refuted TABLE FROM TO      everything else is proven
    /// unproven TABLE FROM TO
    /// type EXPRESSION :: TYPE    what the server would say of an expression
    /// ```
    pub(crate) fn new(ddl: &str, facts: &[&str]) -> Self {
        let stated =
            |kind: &'static str| facts.iter().filter_map(move |fact| fact.strip_prefix(kind)?.strip_prefix(' '));
        let zone = stated("zone").next_back().map_or(Zone::UTC, |name| Zone::named(name).unwrap());
        let (mut schema, mut tables, mut raw) = (Schema::default(), HashMap::new(), None);
        for statement in ddl.split(';').filter(|statement| !statement.trim().is_empty()) {
            let table =
                Definition::parse(statement.trim(), DATABASE).unwrap_or_else(|error| panic!("{error} in {statement}"));
            schema.add(table.clone(), &format!(".inner.{}", table.name.name));
            let table = Arc::new(table);
            raw.get_or_insert(table.clone());
            tables.insert(table.name.clone(), table);
        }
        let (raw, functions, mut types) = (raw.unwrap(), Functions::default(), Types::default());
        let context = Context { functions: &functions, zone: &zone, now: None };
        let named: HashMap<String, Type> = stated("type")
            .map(|fact| fact.rsplit_once(" :: ").unwrap())
            .map(|(expr, name)| (parse_expr(expr).unwrap().to_string(), Type::parse(name)))
            .collect();
        for _ in 0..2 {
            Family::build(raw.clone(), &schema, &tables, &types, context);
            let answers =
                types.asked.take().into_iter().filter_map(|expr| Some((expr.clone(), type_of(&expr, &raw, &named)?)));
            types.known.extend(answers.collect::<Vec<_>>());
        }
        let family = Family::build(raw.clone(), &schema, &tables, &types, context);

        let about = |kind, table: &TableName| -> Vec<Vec<&str>> {
            stated(kind)
                .map(|fact| fact.split(' ').collect::<Vec<_>>())
                .filter(|words| words[0] == table.name)
                .collect()
        };
        let periods = |kind, table| {
            about(kind, table).iter().map(|words| Interval::new(instant(words[1]), instant(words[2]))).collect()
        };
        let density = |table: &TableName| {
            let rows = about("rows", table).last().map_or(1000, |words| words[1].replace('_', "").parse().unwrap());
            Density::new([(Interval::new(instant("2025-04-01"), instant(NOW)), rows, rows * 1000)])
        };
        let names = || family.rollups.iter().map(|rollup| &rollup.name);
        let standing = |table| {
            let (refuted, unproven): (Intervals, Intervals) = (periods("refuted", table), periods("unproven", table));
            Standing {
                proven: Intervals::from(Interval::ALL).without(&refuted).without(&unproven),
                refuted,
                ..Standing::default()
            }
        };
        let (densities, standings) =
            ([&raw.name].into_iter().chain(names()).map(density).collect(), names().map(standing).collect());
        Self { always: !facts.contains(&"auto"), densities, standings, family, functions, zone }
    }

    pub(crate) fn plan(&self, sql: &str) -> Option<Plan> {
        let context = Context { functions: &self.functions, zone: &self.zone, now: Some(instant(NOW)) };
        let setting = Setting { context, default_database: DATABASE, always: self.always, shelf: None };
        Some(plan(&parse(sql).ok()?, &[Subject { family: &self.family, evidence: self }], &setting))
    }
}

impl Evidence for World {
    fn standing(&self, rollup: usize, _: &Claim) -> Standing {
        self.standings[rollup].clone()
    }

    fn density(&self, source: Source) -> Option<&Density> {
        self.densities.get(if let Source::Rollup(index) = source { index + 1 } else { 0 })
    }

    fn reads(&self, _: Source, _: &[Expr]) -> Option<Reads> {
        None
    }
}

/// The server's rules for the few functions that the cases' views use.
fn type_of(expr: &Expr, raw: &Definition, named: &HashMap<String, Type>) -> Option<Type> {
    let argument = |index: usize| type_of(expr.args.get(index)?, raw, named);
    match &expr.op {
        _ if named.contains_key(&expr.to_string()) => named.get(&expr.to_string()).cloned(),
        Op::Column(name) => Some(raw.column(name)?.data_type.logical()),
        Op::Call { name, .. } if name.ends_with("State") => {
            let arguments: Vec<String> =
                (0..expr.args.len()).map(|index| Some(argument(index)?.to_string())).collect::<Option<_>>()?;
            Some(Type::parse(&format!(
                "AggregateFunction({}, {})",
                name.trim_end_matches("State"),
                arguments.join(", ")
            )))
        }
        Op::Call { name, .. } if name.starts_with("sum") => {
            let summed = argument(0)?;
            Some(Type::named(if summed.is_float() { "Float64" } else { "UInt64" }).nullable_if(summed.is_nullable()))
        }
        Op::Call { name, .. } if name.starts_with("min") || name.starts_with("max") => argument(0),
        _ => None,
    }
}
