//! Identical queries run once. Each caller can still leave alone, and the query ends when the last one has.

use std::collections::HashMap;
use std::time::Instant;

use futures::FutureExt;
use futures::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

use crate::clickhouse::Table;
use crate::coverage::FRESH_FOR;
use crate::error::Result;

/// Of the results that are kept for the moment in which they are fresh.
const MAX_LANDED_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Flights(Mutex<HashMap<u128, Flight>>);

struct Flight {
    /// It shows every change that the server showed then.
    as_of: Instant,
    running: WeakShared<BoxFuture<'static, Result<Table>>>,
    landed: Option<Table>,
}

impl Flights {
    /// The result of `query`, or of an identical one that is fresh enough for a request made at `asked_at`.
    /// `keep` lets later requests have it too, for as long as that holds.
    pub async fn share(
        &self,
        key: u128,
        (asked_at, as_of): (Instant, Instant),
        keep: bool,
        query: impl Future<Output = Result<Table>> + Send + 'static,
    ) -> Result<Table> {
        let running = {
            let mut flights = self.0.lock();
            flights.retain(|_, flight| flight.as_of.elapsed() < 2 * FRESH_FOR);
            let known = flights.get(&key).filter(|flight| asked_at.saturating_duration_since(flight.as_of) < FRESH_FOR);
            if let Some(table) = known.and_then(|flight| flight.landed.clone()) {
                return Ok(table);
            }
            let joined = known.and_then(|flight| flight.running.upgrade());
            joined.unwrap_or_else(|| {
                let running = query.boxed().shared();
                flights.extend(running.downgrade().map(|running| (key, Flight { as_of, running, landed: None })));
                running
            })
        };
        let own = running.clone();
        let table = running.await?;
        let mut flights = self.0.lock();
        let held: usize = flights.values().filter_map(|flight| flight.landed.as_ref()).map(Table::bytes).sum();
        let is_own = |flight: &&mut Flight| flight.running.upgrade().is_some_and(|running| running.ptr_eq(&own));
        if let Some(flight) =
            flights.get_mut(&key).filter(is_own).filter(|_| keep && held + table.bytes() <= MAX_LANDED_BYTES)
        {
            flight.landed = Some(table.clone());
        }
        Ok(table)
    }
}
