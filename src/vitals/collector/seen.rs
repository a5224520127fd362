//! The ids of recent samples. A sketch cannot take a value back, so only the first report under an id counts.

use std::collections::HashSet;

/// What a hash table of 2^20 slots holds, in 9 MB.
pub(super) const GENERATION: usize = 917_504;

/// Remembers at least the last [`GENERATION`] ids, and at most twice as many.
#[derive(Default)]
pub(super) struct Seen {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Seen {
    /// Whether `id` is new.
    pub(super) fn insert(&mut self, id: u64) -> bool {
        if self.newer.len() >= GENERATION {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        !self.older.contains(&id) && self.newer.insert(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_remembered_for_a_generation_and_memory_is_bounded() {
        let mut seen = Seen::default();
        let last = 2 * GENERATION as u64;
        assert!((0..=last).all(|id| seen.insert(id)));
        assert!(!seen.insert(last - GENERATION as u64));
        assert!(seen.insert(0));
        assert_eq!(seen.newer.capacity() + seen.older.capacity(), 2 * GENERATION);
    }
}
