//! Identical queries run once. Each caller can still leave alone, and the query ends when the last one has.

use std::collections::HashMap;
use std::time::Instant;

use futures::FutureExt;
use futures::future::{BoxFuture, WeakShared};
use parking_lot::Mutex;

use crate::clickhouse::Table;
use crate::coverage::FRESH_FOR;
use crate::error::Result;

#[derive(Default)]
pub struct Flights(Mutex<HashMap<u128, Flight>>);

struct Flight {
    /// It shows every change that the server showed then.
    as_of: Instant,
    running: WeakShared<BoxFuture<'static, Result<(Table, Instant)>>>,
}

impl Flights {
    /// The result of `query`, or of an identical one that is fresh enough for a request made at `asked_at`, with the
    /// `as_of` of whichever it is.
    pub async fn share(
        &self,
        key: u128,
        (asked_at, as_of): (Instant, Instant),
        query: impl Future<Output = Result<Table>> + Send + 'static,
    ) -> Result<(Table, Instant)> {
        let running = {
            let mut flights = self.0.lock();
            flights.retain(|_, flight| flight.as_of.elapsed() < 2 * FRESH_FOR);
            let known = flights.get(&key).filter(|flight| asked_at.saturating_duration_since(flight.as_of) < FRESH_FOR);
            known.and_then(|flight| flight.running.upgrade()).unwrap_or_else(|| {
                let running = async move { Ok((query.await?, as_of)) }.boxed().shared();
                flights.extend(running.downgrade().map(|running| (key, Flight { as_of, running })));
                running
            })
        };
        running.await
    }
}
