//! Picking the few candidates that together save the most. It is arithmetic alone.

/// One more rollup slows every insert, so it must save this share of what the queries still cost.
const WORTH_A_ROLLUP: f64 = 0.05;

/// `without` is what each query costs today, and `with` what it costs under each candidate alone.
pub(super) fn choose(without: &[f64], with: &[Vec<f64>], most: usize) -> Vec<usize> {
    let total = |chosen: &[usize]| -> f64 {
        let best =
            |(query, own): (usize, &f64)| chosen.iter().map(|&candidate| with[candidate][query]).fold(*own, f64::min);
        without.iter().enumerate().map(best).sum()
    };
    let extended = |kept: &[usize]| {
        let sets = (0..with.len()).map(|candidate| [kept, &[candidate]].concat());
        sets.map(|set| (total(&set), set)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let mut chosen = Vec::new();
    while chosen.len() < most {
        let Some((mut price, mut set)) = extended(&chosen) else { break };
        // The best single rollup is a wide one, and the best two are seldom that and another.
        while let Some(better) = (0..set.len())
            .filter_map(|out| extended(&[&set[..out], &set[out + 1..]].concat()))
            .find(|(other, _)| *other < price * 0.999)
        {
            (price, set) = better;
        }
        if price > total(&chosen) * (1.0 - WORTH_A_ROLLUP) {
            break;
        }
        chosen = set;
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_rollup_gives_way_to_narrow_ones_where_there_is_room() {
        let (without, with) = ([100.0, 100.0], [vec![30.0, 30.0], vec![5.0, 100.0], vec![100.0, 5.0], vec![5.0, 99.9]]);
        assert_eq!(choose(&without, &with, 1), [0]);
        let mut both = choose(&without, &with, 4);
        both.sort_unstable();
        assert_eq!(both, [1, 2]);
        assert!(choose(&without, &[vec![99.0, 100.0]], 4).is_empty());
    }
}
