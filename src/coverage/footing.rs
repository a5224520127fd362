//! What a read of a rollup rests on, and whether that still stood when the read ended.
//!
//! A poll may be two seconds old. Raw's changes since then only make an answer that old, but a write straight into
//! the rollup, such as a backfill that runs twice, would make it one that raw has never given.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;

use super::listing::Listing;
use super::part::{Part, unexplained};
use super::{Mark, State, Subject, Want, Watch};
use crate::error::Result;
use crate::time::{Grain, Intervals};

#[derive(Debug, Clone)]
pub struct Footing {
    periods: Intervals,
    grain: Grain,
    raw: Mark,
    own: Mark,
    subject: Arc<Subject>,
    parts: Arc<[Part]>,
}

impl Footing {
    /// For a read of proven periods that is about to begin.
    pub fn of(state: &State, Want { rollup, periods, .. }: &Want) -> Self {
        let (record, grain) = (&state.records[*rollup], state.family.rollups[*rollup].grain().clone());
        let tracked = state.tracked(record.own).expect("each rollup has a ledger");
        let (subject, parts) = (tracked.subject.clone(), tracked.ledger.snapshot.clone());
        Self {
            periods: periods.clone(),
            grain,
            raw: state.mark(record.raw),
            own: state.mark(record.own),
            subject,
            parts,
        }
    }

    fn has_only_merged(&self, listing: &Listing) -> bool {
        let differing = unexplained(&self.parts, &listing.parts_of(&self.subject));
        self.grain.around(&differing).intersect(&self.periods).is_empty()
    }

    fn doubtful(&self, state: &State, mark: Mark) -> Intervals {
        self.grain.around(&state.doubtful_since(mark)).intersect(&self.periods)
    }

    pub(super) fn is_untouched(&self, state: &State) -> bool {
        self.doubtful(state, self.own).is_empty() && self.doubtful(state, self.raw).is_empty()
    }

    /// A late row changes its bucket on both sides, and the answer is right with it or without.
    fn follows_raw(&self, state: &State) -> bool {
        state.obstacle().is_none() && self.doubtful(state, self.own).without(&self.doubtful(state, self.raw)).is_empty()
    }
}

impl Watch {
    /// Whether the rollups were as proven during a read that ended at `read_at`.
    pub async fn confirm(&self, footings: &[Footing], read_at: Instant) -> Result<bool> {
        let listing = self.list_rollups(read_at).await?;
        if footings.iter().all(|footing| footing.has_only_merged(&listing)) {
            return Ok(true);
        }
        self.sync(read_at).await?;
        let state = self.state();
        Ok(footings.iter().all(|footing| footing.follows_raw(&state)))
    }

    /// The parts of those that anything is proven of, at `since` or later.
    async fn list_rollups(&self, since: Instant) -> Result<Arc<Listing>> {
        let mut listed = self.listed.lock().await;
        if let Some((listing, _)) = listed.as_ref().filter(|(_, sent_at)| *sent_at >= since) {
            return Ok(listing.clone());
        }
        let subjects: Vec<Arc<Subject>> = {
            let state = self.state();
            let judged = state.records.iter().filter(|record| record.verdicts.judged().next().is_some());
            judged.filter_map(|record| Some(state.tracked(record.own)?.subject.clone())).collect()
        };
        let (stores, sent_at) = (subjects.iter().map(|subject| &subject.store).collect_vec(), Instant::now());
        let listing = Arc::new(Listing::take(&self.shared.client, &stores).await?);
        *listed = Some((listing.clone(), sent_at));
        Ok(listing)
    }
}
