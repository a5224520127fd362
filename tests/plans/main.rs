//! The planner's decisions, from the text files in `cases/`. No server is needed.
//!
//! A file begins with DDL that all its cases share, or with `-- use FILE`. Then come the cases:
//!
//! ```text
//! === a title
//! more DDL, facts as `-- fact` (see `World::new`), and the query
//! --- decision
//! via daily hourly          or: raw REASON_CODE
//! minutely granularity      any number of rollups, each with the reason it must have
//! --- plan
//! the segments, the notes and the SQL
//! ```
//!
//! Decisions are written by hand. `UPDATE_PLANS=1` rewrites the plans, to be reviewed in the diff.

mod world;

use std::path::Path;

use itertools::Itertools;
use rollhouse::plan::Plan;
use rollhouse::plan::indicator::Status;
use world::World;

fn short(table: &str) -> &str {
    table.trim_start_matches("db.")
}

fn decision(plan: &Plan) -> Vec<String> {
    let rollups = &plan.indicator.rollups;
    let used = rollups.iter().filter(|rollup| rollup.status == Status::Used).map(|rollup| short(&rollup.table));
    let route = match &plan.indicator.reason {
        Some(reason) => format!("raw {}", reason.code.as_str()),
        None => format!("via {}", used.sorted().join(" ")),
    };
    let reasons = rollups
        .iter()
        .filter_map(|rollup| Some(format!("{} {}", short(&rollup.table), rollup.reason.as_ref()?.code.as_str())));
    [route].into_iter().chain(reasons).collect()
}

fn snapshot(plan: &Plan, query: &str) -> String {
    if let Some(reason) = &plan.indicator.reason {
        assert_eq!(plan.sql, query, "a query that stays on raw must not change");
        return plan.indicator.notes.iter().map(|note| &note.message).chain([&reason.message]).join("\n");
    }
    let time =
        |at: Option<i64>| at.map_or("..".to_owned(), |at| jiff::Timestamp::from_millisecond(at).unwrap().to_string());
    let segments = plan
        .indicator
        .segments
        .iter()
        .map(|part| format!("{} {} {}", time(part.from), time(part.to), short(&part.table)));
    let notes = plan.indicator.notes.iter().map(|note| note.message.clone());
    segments.chain(notes).chain([plan.sql.replace("`db`.", "")]).join("\n")
}

/// The case with its plan as it is now, and what is wrong with its decision.
fn run(shared: &str, case: &str) -> (String, Option<String>) {
    let (given, _) = case.split_once("\n--- plan").unwrap_or((case.trim_end(), ""));
    let (input, expected) = given.split_once("\n--- decision\n").expect("a case has a decision");
    let (title, input) = input.split_once('\n').unwrap();
    let text = format!("{shared}\n{input}");
    let (facts, statements): (Vec<&str>, Vec<&str>) = text.lines().partition(|line| line.starts_with("-- "));
    let statements = statements.join("\n");
    let (ddl, query) = statements.rsplit_once(';').unwrap();
    let facts: Vec<&str> = facts.iter().map(|fact| &fact[3..]).collect();
    let plan = World::new(ddl, &facts).plan(query.trim()).unwrap_or_else(|| panic!("{title}: the query is not read"));

    let (actual, expected) = (decision(&plan), expected.lines().collect_vec());
    let holds = actual[0] == expected[0] && expected.iter().all(|line| actual.iter().any(|own| own == line));
    let fault =
        (!holds).then(|| format!("{title}: expected {expected:?}, decided {actual:?}\n{:?}", plan.indicator.reason));
    (format!("{given}\n--- plan\n{}\n", snapshot(&plan, query.trim())), fault)
}

fn check(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans/cases");
    let read = |name: &str| std::fs::read_to_string(folder.join(name)).unwrap();
    let text = read(name);
    let mut sections = text.split("\n=== ");
    let head = sections.next().unwrap();
    let shared = head.lines().map(|line| line.strip_prefix("-- use ").map_or(line.to_owned(), read)).join("\n");
    let (cases, faults): (Vec<_>, Vec<_>) = sections.map(|case| run(&shared, case)).unzip();
    let updated = [head.to_owned()].into_iter().chain(cases).join("\n=== ");
    if std::env::var_os("UPDATE_PLANS").is_some() {
        std::fs::write(folder.join(name), &updated).unwrap();
    }
    assert_eq!(faults.into_iter().flatten().join("\n"), "");
    for (now, before) in updated.split("\n=== ").zip(read(name).split("\n=== ")) {
        assert!(now == before, "the plan has changed to:\n{now}");
    }
}

macro_rules! files {
    ($($name:ident),*) => { $(#[test] fn $name() { check(concat!(stringify!($name), ".txt")); })* };
}

files!(ranges, calendars, measures, sql, rollups, clusters, costs);

#[test]
fn every_reason_is_documented() {
    let page = include_str!("../../docs/acceleration.md");
    let codes = <rollhouse::reason::Code as strum::IntoEnumIterator>::iter().map(|code| code.as_str());
    assert_eq!(codes.filter(|code| !page.contains(&format!("| `{code}` |"))).collect_vec(), [""; 0]);
}
