//! A dashboard that refreshes by itself keeps time, so its next query can be answered just before it comes.
//!
//! The guess decides nothing but what is computed early. A request takes that answer only if its SQL is the same and
//! the answer is fresh for it.

use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::Cache;
use tokio::sync::Semaphore;
use xxhash_rust::xxh3::Xxh3;

use super::planning::Wishes;
use super::prepare::prepare;
use super::{Engine, Request};
use crate::query::{Query, Window};

/// Faster refreshes would overlap their own early answers, and few dashboards stay open for slower ones.
const PERIODS_MS: std::ops::RangeInclusive<i64> = 3_000..=900_000;
/// How far a browser's timer may be off.
const JITTER_MS: i64 = 150;
/// An early answer is begun this long before its request is due, and is still fresh for one that is `MAY_BE_LATE`.
const LEAD: Duration = Duration::from_millis(900);
const MAY_BE_LATE: Duration = Duration::from_millis(600);
const MAX_PANELS: usize = 1024;
/// Each waiting refresh holds its query.
const MAX_WAITING_BYTES: usize = 16 << 20;

pub(super) struct Rhythms {
    panels: Cache<u128, Rhythm>,
    room: Arc<Semaphore>,
}

impl Default for Rhythms {
    fn default() -> Self {
        Self { panels: Cache::new(MAX_PANELS), room: Arc::new(Semaphore::new(MAX_WAITING_BYTES)) }
    }
}

/// A panel's latest request.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Rhythm {
    window: Window,
    /// When it came, or would have if nothing had held it up.
    due: Instant,
    /// How far its range moved on from the one before, if by whole seconds.
    period_ms: Option<i64>,
}

impl Rhythm {
    /// The rhythm after one more request, and the next request if two periods in a row were the same.
    fn after(self, window: Window, came: Instant) -> (Self, Option<(Window, Instant)>) {
        let moved = window.to_ms.saturating_sub(self.window.to_ms);
        let period_ms = whole_seconds(moved).filter(|period| PERIODS_MS.contains(period));
        let Some(step) = period_ms else { return (Self { window, due: came, period_ms }, None) };
        // A request can wait behind its dashboard's others, but cannot be early. Clocks drift, though.
        let period = Duration::from_millis(step.unsigned_abs());
        let due = came.min(self.due + Duration::from_millis((moved + JITTER_MS / 3).unsigned_abs()));
        let start_step = whole_seconds(window.from_ms.saturating_sub(self.window.from_ms));
        let next = start_step.filter(|_| self.period_ms == period_ms).map(|start_step| Window {
            from_ms: window.from_ms.saturating_add(start_step),
            to_ms: window.to_ms.saturating_add(step),
            ..window
        });
        (Self { window, due, period_ms }, next.map(|next| (next, due + period)))
    }
}

fn whole_seconds(ms: i64) -> Option<i64> {
    let rounded = ms.saturating_add(500).div_euclid(1000).saturating_mul(1000);
    (ms.abs_diff(rounded) <= JITTER_MS.unsigned_abs()).then_some(rounded)
}

impl Engine {
    /// Notes that `query`, saved as `json`, came at `came` and was answered as `request`.
    pub fn expect_refresh(&self, json: &[u8], query: Query, window: Window, request: Request, came: Instant) {
        let mut key = Xxh3::new();
        (json, &request.origin).hash(&mut key);
        let (key, Rhythms { panels, room }) = (key.digest128(), &self.0.rhythms);
        let (rhythm, next) = match panels.get(&key) {
            Some(last) if window.to_ms.abs_diff(last.window.to_ms) <= JITTER_MS.unsigned_abs() => return,
            Some(last) => last.after(window, came),
            None => (Rhythm { window, due: came, period_ms: None }, None),
        };
        panels.insert(key, rhythm);
        let Some((window, due)) = next else { return };
        let bytes = u32::try_from(4096 + json.len() + request.sql.len()).unwrap_or(u32::MAX);
        let Ok(permit) = room.clone().try_acquire_many_owned(bytes) else { return };
        let weak = Arc::downgrade(&self.0);
        self.0.tracker.spawn(async move {
            tokio::time::sleep_until((due - LEAD).into()).await;
            let Some(engine) = weak.upgrade().map(Self) else { return };
            if engine.0.rhythms.panels.get(&key) == Some(rhythm) {
                engine.answer_early(&query, window, request, due + MAY_BE_LATE).await;
            }
            drop(permit);
        });
    }

    /// If it fails, so will the request, which can then say why.
    async fn answer_early(&self, query: &Query, window: Window, request: Request, asked_at: Instant) -> Option<()> {
        // The guess is good to the second, so SQL that spells milliseconds would never match.
        let other_ms = Window { from_ms: window.from_ms ^ 1, to_ms: window.to_ms ^ 1, ..window };
        let sql = prepare(self, query, window).await.ok()?.sql;
        if sql != prepare(self, query, other_ms).await.ok()?.sql {
            return None;
        }
        self.answer_as(Wishes { asked_at, ..self.wishes(&request) }, Request { sql, ..request }).await.ok().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is expected after each request, given as when its range ends and how late it comes.
    fn expectations(requests: &[(i64, u64)]) -> Vec<Option<(i64, i64, u128)>> {
        let start = Instant::now();
        let window = |to_ms| Window { from_ms: to_ms - 3_600_000, to_ms, interval_ms: 0 };
        let came = |(to_ms, late): (i64, u64)| start + Duration::from_millis(to_ms as u64 + late);
        let mut rhythm = Rhythm { window: window(requests[0].0), due: came(requests[0]), period_ms: None };
        let mut expected = Vec::new();
        for &request in &requests[1..] {
            let next;
            (rhythm, next) = rhythm.after(window(request.0), came(request));
            expected.push(next.map(|(next, due)| (next.from_ms, next.to_ms, (due - start).as_millis())));
        }
        expected
    }

    #[test]
    fn two_equal_periods_foretell_a_third() {
        let expected = expectations(&[(0, 0), (30_004, 0), (59_998, 0)]);
        assert_eq!(expected, [None, Some((-3_510_002, 89_998, 89_998))]);
    }

    #[test]
    fn a_request_that_was_held_up_does_not_shift_the_next() {
        let expected = expectations(&[(0, 2000), (30_000, 10), (60_000, 900)]);
        assert_eq!(expected[1], Some((-3_510_000, 90_000, 90_060)));
    }

    #[test]
    fn refreshes_by_hand_foretell_nothing() {
        for ends in [[0, 30_400, 60_800], [0, 30_000, 50_000], [0, 1000, 2000], [60_000, 30_000, 0]] {
            assert_eq!(expectations(&ends.map(|end| (end, 0))), [None, None]);
        }
    }
}
