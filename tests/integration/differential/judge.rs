//! Running drawn queries with acceleration on and off, and keeping the score.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use super::queries::Drawn;
use super::world::World;
use crate::support::*;

/// Of each world's faults, so many are printed.
const SHOWN_A_WORLD: usize = 3;

pub(super) type Outcome = Result<Answer, String>;

#[derive(Default)]
pub(super) struct Judge(Mutex<Score>);

#[derive(Default, Clone)]
pub(super) struct Score {
    /// Those that raw answers. The others are not valid SQL, and are not counted.
    pub(super) compared: usize,
    pub(super) accelerated: usize,
    pub(super) cached: usize,
    pub(super) shared: usize,
    pub(super) invalid: usize,
    /// By the seed of their world.
    pub(super) faults: BTreeMap<u64, usize>,
}

/// What a dashboard's queries share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panel {
    pub(super) range: (i64, i64),
    pub(super) interval: u64,
    pub(super) cache: bool,
}

impl Panel {
    pub(super) fn query<'a>(self, world: &'a World, sql: &str) -> Query<'a> {
        let query = world.source.query(sql).range_ms(self.range.0, self.range.1).interval(self.interval);
        query.set("cache", self.cache)
    }
}

impl Judge {
    pub(super) fn score(&self) -> Score {
        self.0.lock().unwrap().clone()
    }

    /// Gives the accelerated side's answers.
    pub(super) fn compare(&self, world: &World, panel: Panel, queries: &[Drawn]) -> Vec<Option<Answer>> {
        let ask = |mode| {
            let all: Vec<_> = queries.iter().map(|drawn| panel.query(world, &drawn.sql).acceleration(mode)).collect();
            run_together(&all).into_iter().map(|result| result.map_err(|failure| failure.message))
        };
        let pairs: Vec<[Outcome; 2]> = match &world.direct {
            Some(direct) => queries.iter().map(|drawn| direct.pair(panel, &drawn.sql, drawn.ordered)).collect(),
            None => ask("always").zip(ask("off")).map(Into::into).collect(),
        };
        let judged = queries.iter().zip(pairs).map(|(drawn, [ours, raw])| {
            let Ok(raw) = raw else {
                self.0.lock().unwrap().invalid += 1;
                return None;
            };
            if let Err(fault) =
                ours.as_ref().map_err(String::clone).and_then(|ours| check(world, panel, drawn, ours, &raw))
            {
                let fault = itertools::join(fault.split_whitespace(), " ");
                let explanation = ours.as_ref().map(Answer::explanation).unwrap_or_default();
                self.report(world, &format!("{fault}\n{panel:?}\nquery: {}\n{explanation}", raw.executed_sql()));
            }
            let is_cached = |answer: &Answer| panel.cache && answer.indicator().to_string().contains("\"cached\":true");
            let mut score = self.0.lock().unwrap();
            score.compared += 1;
            score.accelerated += usize::from(ours.as_ref().is_ok_and(Answer::accelerated));
            score.cached += usize::from(ours.as_ref().is_ok_and(is_cached));
            let is_shared = |answer: &Answer| answer.indicator()["notes"].to_string().contains("\"shared\"");
            score.shared += usize::from(ours.as_ref().is_ok_and(is_shared));
            ours.ok()
        });
        judged.collect()
    }

    pub(super) fn report(&self, world: &World, fault: &str) {
        let mut score = self.0.lock().unwrap();
        let count = score.faults.entry(world.seed).or_default();
        *count += 1;
        if *count <= SHOWN_A_WORLD {
            eprintln!("\nFAULT in world {}: {fault}\nhistory:\n{};", world.seed, world.script.join(";\n"));
        }
    }
}

fn check(world: &World, panel: Panel, drawn: &Drawn, answer: &Answer, raw: &Answer) -> Result<(), String> {
    let indicator = answer.indicator();
    if indicator["reason"]["code"] == "rewrite_failed" {
        return Err(indicator["reason"]["message"].to_string());
    }
    for verdict in indicator["rollups"].as_array().into_iter().flatten() {
        let (table, reason) = (verdict["table"].as_str().unwrap(), &verdict["reason"]);
        let sound =
            world.healthy && world.rollups.iter().any(|own| own.sound && table.ends_with(&format!(".{}", own.name)));
        if reason["code"] == "not_covered" && (sound || reason["message"].to_string().contains("could not be compared"))
        {
            return Err(format!("{table} is refuted: {}", reason["message"]));
        }
    }
    exactly(answer, raw, drawn.ordered).or_else(|difference| match &world.direct {
        // The clock may have passed a row between the two reads.
        _ if drawn.sql.contains("now()") => {
            let columns: Vec<&str> = drawn.approximate.iter().map(String::as_str).collect();
            let query = panel.query(world, &drawn.sql).approximate(&columns);
            query.compare_with_raw(&query.run())
        }
        _ if drawn.approximate.is_empty() => Err(difference),
        Some(direct) => within_bounds(answer, raw, &drawn.approximate, |sql| direct.raw(&sql)),
        None => {
            within_bounds(answer, raw, &drawn.approximate, |sql| panel.query(world, &sql).acceleration("off").run())
        }
    })
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { compared, accelerated, cached, shared, invalid, faults } = self;
        write!(f, "{compared} compared, {accelerated} accelerated, {cached} from the cache, {shared} shared, ")?;
        write!(f, "{invalid} invalid; faults by world: {faults:?}")
    }
}
