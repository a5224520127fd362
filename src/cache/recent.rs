//! Whole answers, for the moment in which they are fresh.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;

use crate::coverage::FRESH_FOR;

const MAX_BYTES: usize = 8 << 20;

pub struct Recent<T>(Mutex<HashMap<u128, Kept<T>>>);

struct Kept<T> {
    answer: T,
    bytes: usize,
    /// It shows every change that the server showed then.
    as_of: Instant,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Recent<T> {
    pub fn get(&self, key: u128, asked_at: Instant) -> Option<T> {
        let kept = self.0.lock();
        let fresh = kept.get(&key).filter(|kept| asked_at.saturating_duration_since(kept.as_of) < FRESH_FOR);
        fresh.map(|kept| kept.answer.clone())
    }

    pub fn keep(&self, key: u128, answer: &T, bytes: usize, as_of: Instant) {
        let mut kept = self.0.lock();
        kept.retain(|_, kept| kept.as_of.elapsed() < FRESH_FOR);
        let has_room = kept.values().map(|kept| kept.bytes).sum::<usize>() + bytes <= MAX_BYTES;
        if has_room && kept.get(&key).is_none_or(|older| older.as_of < as_of) {
            kept.insert(key, Kept { answer: answer.clone(), bytes, as_of });
        }
    }
}
