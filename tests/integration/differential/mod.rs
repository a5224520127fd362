//! Random schemas, histories and queries, with raw as the oracle. `docs/testing.md` says how to run more of them.

mod calendar;
mod clock;
mod dice;
mod direct;
mod judge;
mod queries;
mod regressions;
mod schema;
mod world;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use dice::Dice;
use judge::{Judge, Panel, Score};
use queries::{Author, Drawn};
use world::World;

use crate::support::*;

const QUERIES_A_REQUEST: usize = 10;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("DIFFERENTIAL_{name}")).map_or(default, |value| value.parse().expect("a whole number"))
}

/// Visits worlds of consecutive seeds, a few at a time, until enough queries are compared.
fn explore(queries: u64, in_process: bool, visit: impl Fn(&Judge, &mut Dice, &mut World) + Sync) -> Score {
    let (judge, next) = (Judge::default(), AtomicU64::new(setting("SEED", 1)));
    std::thread::scope(|scope| {
        for _ in 0..setting("THREADS", 3) {
            scope.spawn(|| {
                while (judge.score().compared as u64) < setting("QUERIES", queries) {
                    let seed = next.fetch_add(1, Ordering::Relaxed);
                    let mut dice = Dice::new(seed);
                    let mut world = World::draw(&mut dice, seed, in_process);
                    visit(&judge, &mut dice, &mut world);
                    eprintln!("after world {seed}: {}", judge.score());
                }
            });
        }
    });
    let score = judge.score();
    assert!(score.faults.is_empty(), "{score}");
    assert!(score.invalid * 5 < score.compared, "too many queries are not valid SQL: {score}");
    score
}

fn panel(dice: &mut Dice, world: &World, cache: bool) -> Panel {
    Panel { range: world.clock.range(dice), interval: *dice.pick(&[3600, 7200, 21_600, 86_400, 86_400, 5400]), cache }
}

fn draw_queries(dice: &mut Dice, world: &World, sliding: bool) -> Vec<Drawn> {
    (0..QUERIES_A_REQUEST).map(|_| Author::new(dice, world, sliding).query()).collect()
}

/// Asks each rollup for all that it holds. In a healthy world, raw must then fill no gap.
fn survey(judge: &Judge, dice: &mut Dice, world: &World) {
    let queries: Vec<Drawn> = world.rollups.iter().map(queries::whole).collect();
    for (rollup, answer) in world.rollups.iter().zip(judge.compare(world, panel(dice, world, false), &queries)) {
        let Some(answer) = answer.filter(|_| world.healthy && world.rollups.iter().all(|own| own.sound)) else {
            continue;
        };
        let tables = answer.segment_tables();
        // Days on which clocks change by a part of a bucket are left to raw.
        let regular = !rollup.bucket.contains(" HOUR") && !world.script.concat().contains("Lord_Howe");
        if regular && tables.windows(3).any(|three| three[1] == "ev") {
            judge.report(world, &format!("{} is refuted in part\n{}", rollup.name, answer.explanation()));
        }
    }
}

#[test]
fn acceleration_changes_no_answer() {
    let requests = setting("QUERIES_A_WORLD", 60) as usize / QUERIES_A_REQUEST;
    let score = explore(300, setting("IN_PROCESS", 0) == 1, |judge, dice, world| {
        for half in 0..2 {
            if half == 1 {
                world.change(dice);
                let_changes_show();
            }
            if dice.percent(75) {
                survey(judge, dice, world);
            }
            for _ in 0..requests / 2 {
                judge.compare(world, panel(dice, world, false), &draw_queries(dice, world, false));
            }
        }
    });
    assert!(score.accelerated * 2 > score.compared, "{score}");
}

#[test]
fn the_cache_changes_no_answer() {
    let score = explore(200, false, |judge, dice, world| {
        let (queries, mut panel) = (draw_queries(dice, world, true), panel(dice, world, true));
        for refresh in 0..8 {
            if refresh == 4 || refresh == 6 {
                world.change(dice);
                let_changes_show();
            }
            let (slide, widen) = (dice.pick(&[0, 0, 30_000, 3_600_000]), dice.pick(&[0, 0, 0, 86_400_000]));
            panel.range = (panel.range.0 + slide - widen, panel.range.1 + slide);
            // A second viewer asks at the same time.
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    run_together(&queries.iter().map(|drawn| panel.query(world, &drawn.sql)).collect::<Vec<_>>())
                });
                judge.compare(world, panel, &queries);
            });
            std::thread::sleep(Duration::from_millis(200));
        }
    });
    assert!(score.cached * 10 > score.compared, "{score}");
}

#[test]
fn sharing_a_statement_changes_no_answer() {
    let score = explore(200, false, |judge, dice, world| {
        let queries: Vec<Drawn> = (0..8).flat_map(|_| Author::new(dice, world, true).siblings()).collect();
        for load in 0..3 {
            judge.compare(world, panel(dice, world, load > 0), &queries);
        }
    });
    assert!(score.shared * 20 > score.compared, "{score}");
}
