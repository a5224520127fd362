//! Which minutes of a table have changed.
//!
//! Each part is read once, for a digest of each of its minutes. Digests add up, so when parts merge, what leaves
//! cancels what comes, and only a real change is left over.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::Density;
use super::part::{Part, PartKey};
use crate::time::{Interval, Intervals, MINUTE};

const REMEMBERED_CHANGES: usize = 256;

/// Each minute since the epoch in which a part has rows, with their digest.
pub(super) type Digests = Vec<(i64, u64)>;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    parts: HashMap<PartKey, (Part, Option<Digests>)>,
    /// For each minute, how far the digests of the parts are from what they were when it was last settled.
    deltas: HashMap<i64, u64>,
    /// Where parts that have not been read may have rows.
    pub(super) unknown: Intervals,
    pub(super) density: Density,
    /// The parts, for a read to compare later ones with.
    pub(super) snapshot: Arc<[Part]>,
    pub(super) generation: u64,
    changes: VecDeque<(u64, Intervals)>,
}

fn minute(number: i64) -> Interval {
    Interval::new(number.saturating_mul(MINUTE), number.saturating_add(1).saturating_mul(MINUTE))
}

impl Ledger {
    /// Takes the table's active parts, and gives what has changed.
    pub(super) fn list(&mut self, listed: Vec<Part>) -> Intervals {
        let mut gone = std::mem::take(&mut self.parts);
        let mut differs = false;
        for part in listed {
            let entry = match gone.remove(&part.key) {
                Some((known, digests)) => (Part { span: known.span, ..part }, digests),
                None => {
                    differs = true;
                    (part, None)
                }
            };
            self.parts.insert(entry.0.key, entry);
        }
        if !differs && gone.is_empty() {
            return Intervals::default();
        }
        let replaced = gone.values().map(|(part, _)| part);
        let replaced = replaced.filter(|part| part.coarse && !self.unread().any(|new| part.is_merged_into(new)));
        let replaced = replaced.map(|part| part.span).collect();
        for (number, digest) in gone.into_values().flat_map(|(_, digests)| digests.unwrap_or_default()) {
            self.add(number, digest.wrapping_neg());
        }
        self.settle(replaced)
    }

    /// Takes what was read of some parts, and gives what has changed.
    pub(super) fn record(&mut self, scanned: Vec<(PartKey, Digests)>) -> Intervals {
        for (key, digests) in scanned {
            let Some((mut part, known)) = self.parts.remove(&key) else { continue };
            if known.is_none() {
                digests.iter().for_each(|&(number, digest)| self.add(number, digest));
                part.span = digests
                    .iter()
                    .map(|&(number, _)| minute(number))
                    .reduce(Interval::hull)
                    .unwrap_or(Interval::new(0, 0));
            }
            self.parts.insert(key, (part, known.or(Some(digests))));
        }
        self.settle(Intervals::default())
    }

    fn add(&mut self, number: i64, digest: u64) {
        let delta = self.deltas.entry(number).or_default();
        *delta = delta.wrapping_add(digest);
    }

    /// A minute can be judged once no unread part may have rows in it.
    fn settle(&mut self, replaced: Intervals) -> Intervals {
        self.unknown = self.unread().map(|part| part.span).collect();
        self.density = Density::new(self.parts.values().map(|(part, _)| (part.span, part.rows, part.bytes)));
        self.snapshot = self.parts.values().map(|(part, _)| part.clone()).collect();
        let judged = self.deltas.extract_if(|number, delta| *delta == 0 || !self.unknown.overlaps(minute(*number)));
        let changed: Intervals = judged.filter(|(_, delta)| *delta != 0).map(|(number, _)| minute(number)).collect();
        let changed = changed.union(&replaced);
        self.deltas.shrink_to(1024);
        if !changed.is_empty() {
            self.generation += 1;
            self.changes.push_back((self.generation, changed.clone()));
        }
        // Two old changes are remembered as one, at the later time, which errs on the safe side.
        if self.changes.len() > REMEMBERED_CHANGES
            && let (Some((_, oldest)), Some((_, next))) = (self.changes.pop_front(), self.changes.front_mut())
        {
            *next = next.union(&oldest);
        }
        changed
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = &Part> {
        self.parts.values().filter(|(_, digests)| digests.is_none()).map(|(part, _)| part)
    }

    /// What has changed after a generation, or may have.
    pub(super) fn doubtful_since(&self, generation: u64) -> Intervals {
        let later = self.changes.iter().rev().take_while(|(own, _)| *own > generation);
        later.flat_map(|(_, changed)| changed.iter()).chain(self.unknown.iter()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(key: PartKey, from: i64, to: i64) -> Part {
        let span = Interval::new(from * MINUTE, to * MINUTE);
        Part { key, shard: 0, name: String::new(), rows: 1, bytes: 1, span, masked: false, coarse: false }
    }

    #[test]
    fn coarse_digests_vouch_only_for_a_merge() {
        let successors = [
            ("all_1_9_3_6", false),
            ("all_1_9_3_10", true),
            ("all_1_5_2_10", true),
            ("all_1_5_2_6", true),
            ("all_11_11_0", true),
            ("202603_1_9_3_6", true),
        ];
        for (successor, changes) in successors {
            let (mut ledger, named) =
                (Ledger::default(), |key, name: &str| Part { name: name.into(), coarse: true, ..part(key, 0, 1) });
            ledger.list(vec![named(1, "all_1_5_2_6")]);
            ledger.record(vec![(1, vec![(0, 10)])]);
            let before = ledger.generation;
            ledger.list(vec![named(2, successor)]);
            ledger.record(vec![(2, vec![(0, 10)])]);
            assert_eq!(ledger.doubtful_since(before).is_empty(), !changes, "{successor}");
        }
    }

    #[test]
    fn a_merge_changes_nothing_and_a_late_row_changes_its_minute() {
        let mut ledger = Ledger::default();
        ledger.list(vec![part(1, 0, 3), part(2, 2, 5)]);
        ledger.record(vec![(1, vec![(0, 10), (2, 20)]), (2, vec![(2, 5), (4, 7)])]);
        let before = ledger.generation;

        assert!(ledger.list(vec![part(3, 0, 5)]).is_empty());
        assert_eq!(ledger.doubtful_since(before), Interval::new(0, 5 * MINUTE).into());
        assert!(ledger.record(vec![(3, vec![(0, 10), (2, 25), (4, 7)])]).is_empty());
        assert!(ledger.doubtful_since(before).is_empty());

        ledger.list(vec![part(4, 0, 5)]);
        assert_eq!(ledger.record(vec![(4, vec![(0, 10), (2, 26), (4, 7)])]), minute(2).into());
        assert_eq!(ledger.list(vec![]).len(), 3);
    }
}
