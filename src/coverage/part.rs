//! A table's part, and what its name tells of where it came from.

use std::collections::HashSet;

use crate::time::{Interval, Intervals};

/// Parts with the same key hold the same rows.
pub(super) type PartKey = u128;

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub(super) key: PartKey,
    pub(super) shard: u32,
    pub(super) name: String,
    pub(super) rows: u64,
    pub(super) bytes: u64,
    /// Its rows lie in here.
    pub(super) span: Interval,
    /// Its rows may all be marked as deleted.
    pub(super) masked: bool,
    /// Its digests see little of some columns, so they vouch for a merge and for nothing else.
    pub(super) coarse: bool,
}

impl Part {
    /// Its partition, first and last block, level of merges, and the last mutation that it has seen.
    fn lineage(&self) -> Option<(&str, [i64; 4])> {
        let (partition, numbers) = self.name.split_once('_')?;
        match numbers.split('_').map(str::parse).collect::<Result<Vec<i64>, _>>().ok()?[..] {
            [first, last, level] => Some((partition, [first, last, level, first])),
            [first, last, level, mutation] => Some((partition, [first, last, level, mutation])),
            _ => None,
        }
    }

    pub(super) fn is_merged_into(&self, other: &Self) -> bool {
        let Some(((own, [first, last, level, version]), (theirs, merged))) = self.lineage().zip(other.lineage()) else {
            return false;
        };
        let covers = merged[0] <= first && last <= merged[1] && level < merged[2] && merged[3] <= version;
        self.shard == other.shard && own == theirs && covers
    }

    /// A later insert has a higher block number, so it would show at an end of the range.
    fn is_merged_from(&self, parts: &[&Self]) -> bool {
        let sources =
            || parts.iter().filter(|part| part.is_merged_into(self)).filter_map(|part| Some(part.lineage()?.1));
        let ends = sources().map(|[first, ..]| first).min().zip(sources().map(|[_, last, ..]| last).max());
        !self.masked && self.lineage().is_some_and(|(_, [first, last, ..])| ends == Some((first, last)))
    }
}

/// Where two lists of a table's parts may differ by more than merges, judged without reading any.
pub(super) fn unexplained(before: &[Part], after: &[Part]) -> Intervals {
    let gone: Vec<&Part> = only_in(before, after).collect();
    let (merged, written): (Vec<&Part>, Vec<&Part>) =
        only_in(after, before).partition(|part| part.is_merged_from(&gone));
    let removed = gone.iter().filter(|part| !merged.iter().any(|merged| part.is_merged_into(merged)));
    removed.chain(&written).map(|part| part.span).collect()
}

fn only_in<'a>(own: &'a [Part], other: &[Part]) -> impl Iterator<Item = &'a Part> {
    let keys: HashSet<PartKey> = other.iter().map(|part| part.key).collect();
    own.iter().filter(move |part| !keys.contains(&part.key))
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_128;

    use super::*;

    /// Each part spans its block numbers.
    fn parts(names: &str) -> Vec<Part> {
        let part = |name: &str| {
            let (key, name, span) = (xxh3_128(name.as_bytes()), name.to_owned(), Interval::ALL);
            let part = Part { key, shard: 0, name, rows: 1, bytes: 1, span, masked: false, coarse: false };
            let (_, [first, last, ..]) = part.lineage().unwrap();
            Part { span: Interval::new(first, last + 1), ..part }
        };
        names.split_whitespace().map(part).collect()
    }

    #[test]
    fn only_a_merge_of_known_parts_explains_itself() {
        for (after, (from, to)) in [
            ("a_1_5_2 a_7_7_0", (0, 0)),
            ("a_1_7_3", (0, 0)),
            ("a_1_5_2 a_7_7_0 a_8_8_0", (8, 9)),
            ("a_1_5_2 a_7_8_1", (7, 9)),
            ("a_1_5_2", (7, 8)),
            ("a_1_5_2_9 a_7_7_0", (1, 6)),
            ("a_1_7_3_9", (1, 8)),
            ("b_1_7_3", (1, 8)),
        ] {
            let differing = unexplained(&parts("a_1_5_2 a_7_7_0"), &parts(after));
            assert_eq!(differing, Interval::new(from, to).into(), "{after}");
        }
    }
}
