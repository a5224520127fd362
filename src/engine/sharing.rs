//! Panels that differ in one value are answered by one statement, since most of a light one's cost is fixed.
//!
//! The first to ask does not wait for the others: it asks for those that came with it before. That guess decides only
//! what is computed. A request takes rows from no statement but the one that is made of its own text.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::UInt64Array;
use arrow::compute::kernels::cmp::eq;
use arrow::compute::{cast, filter};
use arrow::datatypes::DataType;
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use xxhash_rust::xxh3::xxh3_64;

use super::planning::{Planned, Wishes};
use super::running::{raw_may_succeed, shape};
use super::{Answer, Engine, Request};
use crate::clickhouse::Table;
use crate::error::{ErrorKind, Result};
use crate::plan::Variant;
use crate::plan::indicator::Note;
use crate::sql::select::Statement;

const MAX_SHAPES: usize = 512;
const MAX_VALUES: usize = 32;
/// A dashboard's panels ask within this time of each other.
const ROUND_LASTS: Duration = Duration::from_secs(1);
/// Viewers who overlap leave rounds that are not yet whole, so a few are kept.
const ROUNDS: usize = 5;

/// By the shape of a query without the value, its latest rounds.
pub(super) struct Siblings(Cache<u64, Arc<Mutex<Rounds>>>);

#[derive(Default)]
struct Rounds(VecDeque<Round>);

/// The values that were asked for together, in the same text.
struct Round {
    text: u64,
    began: Instant,
    values: BTreeSet<String>,
}

impl Default for Siblings {
    fn default() -> Self {
        Self(Cache::new(MAX_SHAPES))
    }
}

impl Siblings {
    fn expected_with(&self, variant: &Variant) -> BTreeSet<String> {
        let text = variant.joined([]);
        let Ok(rounds) = self.0.get_or_insert_with(&shape(&text), || Ok::<_, std::convert::Infallible>(Arc::default()));
        rounds.lock().expected_with(&variant.value, xxh3_64(text.as_bytes()), Instant::now())
    }
}

impl Rounds {
    /// Notes a request, and gives the values of the largest earlier round that it took part in.
    fn expected_with(&mut self, value: &str, text: u64, now: Instant) -> BTreeSet<String> {
        let is_current = |round: &Round| round.text == text && now.saturating_duration_since(round.began) < ROUND_LASTS;
        if !self.0.iter().any(is_current) {
            self.0.truncate(ROUNDS - 1);
            self.0.push_front(Round { text, began: now, values: BTreeSet::new() });
        }
        for round in self.0.iter_mut().filter(|round| is_current(round) && round.values.len() < MAX_VALUES) {
            round.values.insert(value.to_owned());
        }
        let earlier = self.0.iter().rev().filter(|round| !is_current(round) && round.values.contains(value));
        earlier.map(|round| &round.values).max_by_key(|values| values.len()).cloned().unwrap_or_default()
    }
}

impl Engine {
    /// Answers from a statement that it shares with others if that pays, and else alone.
    pub(super) async fn run_with_siblings(
        &self,
        request: &Request,
        statement: &Statement<'_>,
        wishes: Wishes,
    ) -> Result<Answer> {
        let own = self.plan_parsed(statement, wishes).await;
        let own = match self.run_joined(request, statement, &own, wishes).await {
            Some(Err(error)) if error.kind == ErrorKind::Outdated => self.plan_parsed(statement, wishes).await,
            Some(result) => return result,
            None => own,
        };
        self.run(request, own, wishes).await
    }

    /// `None` if the query, planned as `own`, is to run alone.
    async fn run_joined(
        &self,
        request: &Request,
        statement: &Statement<'_>,
        own: &Planned,
        wishes: Wishes,
    ) -> Option<Result<Answer>> {
        let ([(_, family)], false) = (&own.watches[..], wishes.fresh) else { return None };
        let variants = Variant::all(statement, &family.table);
        let expected = variants.iter().map(|variant| (variant, self.0.siblings.expected_with(variant)));
        let (variant, values) = expected.max_by_key(|(_, values)| values.len())?;
        let place = values.iter().position(|value| *value == variant.value)?;
        if values.len() == 1 || !own.plan.may_be_shared() {
            return None;
        }
        let joined = Request { sql: variant.joined(values.iter().map(String::as_str)), ..request.clone() };
        let mut answer = match self.recent_answer(&joined, wishes) {
            Some(answer) => answer,
            None => {
                let planned = self.plan(&joined.sql, wishes).await;
                let pays = planned.plan.is_worth_sharing(&own.plan, values.len(), wishes.always);
                if !pays || self.recent_failure(&joined).is_some() {
                    return None;
                }
                match self.run_as_planned(&joined, &planned, Wishes { joined: true, ..wishes }).await {
                    Ok(answer) => self.keep(&joined, answer),
                    Err(error) if error.kind != ErrorKind::Outdated && raw_may_succeed(&error) => {
                        self.note_failure(&joined, error);
                        return None;
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
        };
        answer.table = rows_for(&answer.table, place)?;
        let message = format!("One statement answered it for {} values of {}.", values.len(), variant.column);
        answer.indicator.notes.push(Note { code: "shared", warning: false, message });
        Some(Ok(answer))
    }
}

/// `None` if there are none: a query without GROUP BY may still have a row then.
fn rows_for(joined: &Table, place: usize) -> Option<Table> {
    let (places, arrays) = joined.arrays.split_last().filter(|_| !joined.truncated)?;
    let own = eq(&cast(places, &DataType::UInt64).ok()?, &UInt64Array::new_scalar(place as u64 + 1)).ok()?;
    let arrays: Vec<_> = arrays.iter().map(|array| filter(array, &own).ok()).collect::<Option<_>>()?;
    let columns = Arc::new(joined.columns[..arrays.len()].to_vec());
    (own.true_count() > 0).then_some(Table { columns, arrays, ..*joined })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each request expects, given as its value, its text and its second.
    fn expectations(requests: &[(&str, u64, u64)]) -> Vec<String> {
        let (start, mut rounds) = (Instant::now(), Rounds::default());
        let expected = |&(value, text, second): &(&str, u64, u64)| {
            rounds.expected_with(value, text, start + Duration::from_secs(second)).into_iter().collect()
        };
        requests.iter().map(expected).collect()
    }

    #[test]
    fn values_that_came_together_are_expected_together() {
        let requests = [("a", 1, 0), ("b", 1, 0), ("b", 2, 30), ("c", 2, 30), ("a", 2, 30), ("a", 3, 60)];
        assert_eq!(expectations(&requests), ["", "", "ab", "", "ab", "abc"]);
    }

    #[test]
    fn values_that_were_chosen_in_turn_are_not() {
        assert_eq!(expectations(&[("a", 1, 0), ("b", 1, 5), ("a", 1, 9)]), ["", "", "a"]);
    }

    #[test]
    fn a_panel_that_is_left_alone_soon_asks_for_itself() {
        let alone = (2..8).map(|round| ("a", round, round));
        let requests: Vec<_> = [("a", 1, 0), ("b", 1, 0)].into_iter().chain(alone).collect();
        assert_eq!(expectations(&requests)[2..], ["ab", "ab", "ab", "ab", "a", "a"]);
    }
}
