//! Cutting a range into the cheapest mix of rollups and raw rows. It is arithmetic alone.

use std::cmp::Reverse;

use itertools::Itertools;

use super::cost::{REWRITE, Tariff};
use crate::time::{Grain, Interval, Intervals};

/// Estimates are rough, and raw needs no proof: a mix must be clearly cheaper.
const MARGIN: f64 = 0.85;
const OFFERS_A_GRAIN: usize = 2;
const MAX_OFFERS: usize = 6;
/// Each is a condition in the SQL. Of more, the longest are taken.
const MAX_INTERVALS: usize = 48;

/// A rollup, with the buckets that it may serve.
#[derive(Debug, Clone)]
pub(super) struct Offer<'a> {
    /// Its place among the candidates.
    pub(super) id: usize,
    pub(super) grain: &'a Grain,
    pub(super) available: Intervals,
    pub(super) tariff: Tariff<'a>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Cut {
    /// By the offer's id.
    pub(super) rollups: Vec<(usize, Intervals)>,
    pub(super) raw: Intervals,
    /// How much time is read from raw that should not be.
    pub(super) shunned: i64,
    /// How many buckets are read, where that comes before the price.
    buckets: i64,
    pub(super) price: f64,
}

impl Cut {
    pub(super) fn beats(&self, other: &Self) -> bool {
        (self.shunned, self.buckets, self.price) < (other.shunned, other.buckets, other.price)
    }
}

pub(super) struct Cutter<'a> {
    pub(super) raw: Tariff<'a>,
    /// Here a rollup is better than raw at any price.
    pub(super) shun_raw: Interval,
    /// Take the coarsest buckets, however few rows that saves.
    pub(super) coarsest: bool,
}

impl Cutter<'_> {
    pub(super) fn all_raw(&self, set: &Intervals) -> Cut {
        let shunned = set.within(self.shun_raw).iter().map(Interval::length).fold(0, i64::saturating_add);
        Cut { rollups: Vec::new(), raw: set.clone(), shunned, buckets: 0, price: self.raw.price(set) }
    }

    pub(super) fn cut(&self, set: &Intervals, offers: &[Offer]) -> Cut {
        let (raw, mut mix) = (self.all_raw(set), self.search(set, &self.shortlist(set, offers)));
        mix.price += REWRITE;
        if mix.beats(&Cut { price: raw.price * MARGIN, ..raw.clone() }) { mix } else { raw }
    }

    /// The best few of each grain, coarsest first. The search tries each subset of them.
    pub(super) fn shortlist<'o>(&self, set: &Intervals, offers: &'o [Offer<'o>]) -> Vec<&'o Offer<'o>> {
        let alone = offers.iter().filter_map(|offer| Some((self.with(set, offer, &[])?, offer)));
        let ranked = alone.sorted_by(|(a, _), (b, _)| a.shunned.cmp(&b.shunned).then(a.price.total_cmp(&b.price)));
        let (mut best, mut seconds): (Vec<&Offer>, Vec<&Offer>) = Default::default();
        for (_, offer) in ranked {
            match best.iter().chain(&seconds).filter(|other| other.grain == offer.grain).count() {
                0 => best.push(offer),
                rank if rank < OFFERS_A_GRAIN => seconds.push(offer),
                _ => {}
            }
        }
        best.into_iter().chain(seconds).take(MAX_OFFERS).sorted_by_key(|offer| Reverse(offer.grain.length())).collect()
    }

    fn search(&self, set: &Intervals, offers: &[&Offer]) -> Cut {
        let Some((first, finer)) = offers.split_first() else { return self.all_raw(set) };
        let without = self.search(set, finer);
        self.with(set, first, finer).filter(|with| with.beats(&without)).unwrap_or(without)
    }

    /// The best cut in which the offer serves all that it can. `None` if that is nothing.
    fn with(&self, set: &Intervals, offer: &Offer, finer: &[&Offer]) -> Option<Cut> {
        let taken = offer.grain.inside(&set.intersect(&offer.available));
        let taken: Intervals = taken.iter().k_largest_by_key(MAX_INTERVALS, |part| part.length()).collect();
        if taken.is_empty() {
            return None;
        }
        let mut cut = self.search(&set.without(&taken), finer);
        cut.price += offer.tariff.price(&taken);
        if self.coarsest {
            cut.buckets += taken.iter().map(|part| part.length() / offer.grain.length()).sum::<i64>();
        }
        cut.rollups.insert(0, (offer.id, taken));
        Some(cut)
    }
}
