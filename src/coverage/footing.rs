//! What a read of a rollup rests on, and whether that still stood when the read ended.
//!
//! A poll may be two seconds old. Raw's changes since then only make an answer that old, but a write straight into
//! the rollup, such as a backfill that runs twice, would make it one that raw has never given.

use std::time::Instant;

use super::{Mark, State, Want, Watch};
use crate::error::Result;
use crate::time::{Grain, Intervals};

#[derive(Debug, Clone)]
pub struct Footing {
    periods: Intervals,
    grain: Grain,
    raw: Mark,
    own: Mark,
}

impl Footing {
    /// For a read of proven periods that is about to begin.
    pub fn of(state: &State, Want { rollup, periods, .. }: &Want) -> Self {
        let (record, grain) = (&state.records[*rollup], state.family.rollups[*rollup].grain().clone());
        Self { periods: periods.clone(), grain, raw: state.mark(record.raw), own: state.mark(record.own) }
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
        let stand = || {
            let state = self.state();
            footings.iter().all(|footing| footing.follows_raw(&state))
        };
        self.sync_rollups(read_at).await?;
        if !stand() {
            self.sync(read_at).await?;
        }
        Ok(stand())
    }
}
