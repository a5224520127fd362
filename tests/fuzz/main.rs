//! Mutants of the plan cases go through the macro expander, the parser and the planner. None may panic or overflow.
//!
//! A mutant that leads to a new kind of outcome is mutated further. `docs/testing.md` says how to run it for longer.

mod mutate;
#[path = "../plans/world.rs"]
mod world;

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use itertools::Itertools;
use mutate::mutated;
use rand::prelude::*;
use rollhouse::plan::Variant;
use rollhouse::query::schema::{Column, Table};
use rollhouse::query::{Draft, Query, Window};
use rollhouse::sql::{ddl::Definition, parse, types::Type};
use serde_json::json;
use world::World;

const MACRO_QUERIES: [&str; 6] = [
    "SELECT $__timeInterval(ts) AS t, count() FROM ev WHERE $__timeFilter(ts) AND site IN ($site) GROUP BY t",
    "SELECT $__timeStep(ts, auto) t, sum(v) / $__interval_s FROM ev WHERE $__conditionalAll(site = '${all}', $all) GROUP BY 1",
    "SELECT $__timeGroup(ts, 5m), max(v) FROM ev WHERE $__dateTimeFilter(toDate(ts), ts) AND ts < ${__to} / 1000 GROUP BY ALL",
    "$__rateColumns(ts, site, sum(v)) FROM ev WHERE ts >= $__fromTime - ($__toTime - $__fromTime) AND site = ${site:sqlstring}",
    "$__columns(ts, site AS s, count() AS c) FROM ev WHERE $__timeFilter_ms(ts) SETTINGS $__adHocFilters('ev')",
    "$__lttb(auto, ts, v) FROM ev WHERE $__timeFrom(ts) AND $__timeTo(ts) -- $__interval",
];

/// Its DDL, its facts and its query.
type Case = (String, Vec<String>, String);

fn cases() -> Vec<Case> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/plans/cases");
    let read = |name: &str| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
    let names = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut cases = Vec::new();
    for text in names.sorted().map(|name| read(&name)) {
        let mut sections = text.split("\n=== ");
        let head = sections.next().unwrap().lines();
        let head = head.map(|line| line.strip_prefix("-- use ").map_or(line.to_owned(), read)).join("\n");
        for section in sections {
            let lines = head.lines().chain(section.lines().skip(1).take_while(|line| *line != "--- decision"));
            let (facts, statements): (Vec<&str>, Vec<&str>) = lines.partition(|line| line.starts_with("-- "));
            let (ddl, query) = statements.join("\n").rsplit_once(';').map(|(a, b)| (a.into(), b.into())).unwrap();
            cases.push((ddl, facts.iter().map(|fact| fact[3..].to_owned()).collect(), query));
        }
    }
    cases
}

fn expand(rng: &mut StdRng, text: &str) -> rollhouse::error::Result<String> {
    let filters = [json!([]), json!([]), json!([{ "key": "site", "operator": "=", "value": "l'eau" }])];
    let saved = json!({
        "rawSql": text,
        "snapInterval": rng.random_bool(0.2),
        "adhocFilters": filters.choose(rng),
        "variables": { "site": { "values": ["a", "b'\\"] }, "all": { "value": "all", "all": true } },
    });
    let query = Query::from_json(saved.to_string().as_bytes()).unwrap();
    let mut odd =
        |usual| if rng.random_bool(0.9) { usual } else { *[0, -1, 1, i64::MAX, i64::MIN].choose(rng).unwrap() };
    let window = Window { from_ms: odd(1_772_361_015_250), to_ms: odd(1_773_000_000_750), interval_ms: odd(3_600_000) };
    let draft = Draft::new(text, &query, window, "db")?;
    let column = |(name, text): (&str, _)| Column { name: name.into(), data_type: Type::parse(text) };
    let table = || Table { columns: [("ts", "DateTime"), ("site", "String")].map(column).into(), ..Table::default() };
    let tables = draft.needs()?.into_iter().map(|source| (source, table())).collect();
    Ok(draft.finish(&tables)?.sql)
}

/// How far the text got, and what kind of outcome it had there.
fn exercise(rng: &mut StdRng, world: &World, text: &str) -> (usize, String) {
    let sql = match expand(rng, text) {
        Ok(sql) => sql,
        Err(error) => return (0, error.message.chars().take(12).collect()),
    };
    let Some(plan) = world.plan(&sql) else { return (1, String::new()) };
    assert_conditions_read_back(&sql);
    if !plan.rewritten {
        assert_eq!(plan.sql, sql);
        return (2, format!("{:?}", plan.indicator.reason.map(|reason| reason.code)));
    }
    let functions = plan.sql.split('(').map(|before| before.rsplit(' ').next().unwrap()).sorted().dedup().join(" ");
    let readable = parse(&plan.sql).err().is_none_or(|error| error.0.contains("nested"));
    assert!(readable, "the rewrite is not SQL: {}", plan.sql);
    let table = "CREATE TABLE ev (site String, path String, status UInt16) ENGINE = Log";
    for variant in Variant::all(&parse(&sql).unwrap(), &Definition::parse(table, "db").unwrap()) {
        let joined = variant.joined([variant.value.as_str(), "'other'"]);
        assert!(parse(&joined).err().is_none_or(|error| error.0.contains("nested")), "it is not SQL: {joined}");
        world.plan(&joined);
    }
    (3, functions)
}

/// A shared statement is made of them.
fn assert_conditions_read_back(sql: &str) {
    let statement = parse(sql).unwrap();
    let [select] = &statement.selects[..] else { return };
    let Some(filter) = &select.filter else { return };
    let printed = format!("SELECT 1 WHERE {}", filter.expr);
    match parse(&printed) {
        Ok(again) => assert_eq!(again.selects[0].filter.as_ref().unwrap().expr, filter.expr, "{printed}"),
        Err(error) => assert!(error.0.contains("nested"), "{printed}: {error}"),
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("a whole number"))
}

fn fuzz() {
    let mut rng = StdRng::seed_from_u64(setting("FUZZ_SEED").unwrap_or(1));
    let (began, cases) = (Instant::now(), cases());
    let goes_on = |round| setting("FUZZ_SECONDS").map_or(round < 20, |seconds| began.elapsed().as_secs() < seconds);
    let mut pool: Vec<String> = cases.iter().map(|(.., query)| query.clone()).collect();
    let (mut seen, mut reached, mut faults) = (HashSet::new(), [0_u64; 4], Vec::new());
    let mut slowest = (Duration::ZERO, String::new());
    for _ in (0..).take_while(|&round| goes_on(round)) {
        let (ddl, facts, query) = cases.choose(&mut rng).unwrap();
        // A view's text is a user's too.
        let changed = mutated(&mut rng, ddl, query);
        let is_ddl = changed.split(';').all(|statement| Definition::parse(statement.trim(), "db").is_ok());
        let ddl = if is_ddl { &changed } else { ddl };
        let Ok(world) = catch_unwind(|| World::new(ddl, &facts.iter().map(String::as_str).collect_vec())) else {
            faults.push(ddl.clone());
            continue;
        };
        for _ in 0..100 {
            let mut text = match rng.random_range(0..4) {
                0 => MACRO_QUERIES.choose(&mut rng).unwrap().to_string(),
                1 => pool.choose(&mut rng).unwrap().clone(),
                _ => query.clone(),
            };
            for _ in 0..*[1, 1, 1, 2, 3].choose(&mut rng).unwrap() {
                let donor = pool.choose(&mut rng).unwrap();
                text = mutated(&mut rng, &text, donor);
            }
            let started = Instant::now();
            let Ok(outcome) = catch_unwind(AssertUnwindSafe(|| exercise(&mut rng, &world, &text))) else {
                faults.push(text);
                continue;
            };
            if started.elapsed() > slowest.0 {
                slowest = (started.elapsed(), text.clone());
            }
            reached[outcome.0] += 1;
            if text.len() < 1000 && seen.insert(outcome) {
                pool.push(text);
            }
        }
    }
    println!("refused by the expander, by the parser, left on raw, rewritten: {reached:?}");
    println!("the slowest took {:?}, and has {} bytes: {:.400}", slowest.0, slowest.1.len(), slowest.1);
    let shortest = faults.iter().sorted_by_key(|text| text.len()).take(20).join("\n\n");
    assert!(faults.is_empty(), "{} inputs panicked, such as:\n{shortest}", faults.len());
    assert!(reached.iter().all(|&count| count > 0), "{reached:?}");
}

#[test]
fn no_input_panics_or_overflows() {
    // The stack of the plugin's worker threads.
    std::thread::Builder::new().stack_size(2 << 20).spawn(fuzz).unwrap().join().unwrap();
}

#[test]
fn a_function_is_not_named_like_something_else() {
    for name in ["WITH", "`select`", "`1`"] {
        assert!(parse(&format!("SELECT count() FROM ev WHERE {name}() % 10 = 1")).is_err(), "{name}");
    }
}

#[test]
fn an_alias_is_not_read_back_as_the_type_of_a_cast() {
    assert_conditions_read_back("SELECT 1 WHERE (v AS x)::Date AND ((v AS y) AS z)");
}

#[test]
fn a_filter_of_thousands_of_conditions_is_not_planned() {
    let world = World::new("CREATE TABLE ev (ts DateTime) ENGINE = MergeTree ORDER BY ts", &[]);
    let plan = world.plan(&format!("SELECT count() FROM ev WHERE ts{}", " AND ts".repeat(5000))).unwrap();
    assert!(plan.indicator.reason.unwrap().message.contains("more than 300 conditions"));
}
