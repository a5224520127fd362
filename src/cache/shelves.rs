//! Chunks of settled periods, each good until its period changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use quick_cache::sync::Cache;

use crate::catalog::Family;
use crate::clickhouse::{Client, Statement};
use crate::coverage::{Mark, State, Subject, Watch};
use crate::error::{Error, Result};
use crate::plan::{Chunk, Fill, Shelf};
use crate::sql::TableName;
use crate::sql::types::Type;

/// A chunk is sent to the server with each query that uses it.
const MAX_CHUNK_BYTES: usize = 4 << 20;
/// A chunk goes back as a table, and not every server lets a table have these.
const UNSTORABLE_TYPES: [&str; 4] = ["Nothing", "Variant", "Dynamic", "JSON"];
const ENTRY_BYTES: u64 = 256;
/// How long a chunk that could not be had is not tried again.
const REST: Duration = Duration::from_secs(60);

/// The shelves of all of a data source's identities, in one allowance of memory.
pub struct Shelves {
    entries: Cache<(u64, u128), Entry, ByBytes>,
    owners: AtomicU64,
}

#[derive(Clone)]
enum Entry {
    /// A query has asked for it. Reading it pays only if another does.
    Seen,
    Tried(Instant),
    Held(Arc<Chunk>, Mark),
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<(u64, u128), Entry> for ByBytes {
    fn weight(&self, _: &(u64, u128), entry: &Entry) -> u64 {
        match entry {
            Entry::Held(chunk, _) => ENTRY_BYTES * (2 + chunk.origins.len() as u64) + chunk.rows.len() as u64,
            _ => ENTRY_BYTES,
        }
    }
}

/// One identity's chunks.
#[derive(Clone)]
pub struct OwnShelf {
    shelves: Arc<Shelves>,
    owner: u64,
}

impl Shelves {
    pub fn new(bytes: u64) -> Arc<Self> {
        Arc::new(Self { entries: super::weighed(bytes, ByBytes), owners: AtomicU64::new(0) })
    }

    pub fn shelf(self: &Arc<Self>) -> OwnShelf {
        OwnShelf { shelves: self.clone(), owner: self.owners.fetch_add(1, Ordering::Relaxed) }
    }
}

impl OwnShelf {
    /// The chunks that the states of their tables vouch for.
    pub fn checked_by<'a>(&'a self, states: &'a [&'a State]) -> impl Shelf + 'a {
        Checked { shelf: self, states }
    }

    /// Notes that a query lacked a chunk. `true` if it should be read now.
    pub fn wants(&self, fill: &Fill) -> bool {
        let (entries, key) = (&self.shelves.entries, (self.owner, fill.key));
        match entries.get(&key) {
            None => entries.insert(key, Entry::Seen),
            Some(Entry::Tried(at)) if at.elapsed() < REST => {}
            Some(_) => {
                entries.insert(key, Entry::Tried(Instant::now()));
                return true;
            }
        }
        false
    }

    pub async fn fill(&self, client: &Client, watch: &Watch, family: &Arc<Family>, fill: Fill) -> Result<()> {
        let Ok(raw) = &family.raw else { return Ok(()) };
        let read = async {
            // Each row has at least one byte, so a result that the limit cuts is too large anyway.
            let statement = Statement::new(format!("{} LIMIT {}", fill.sql, MAX_CHUNK_BYTES + 1)).purpose("cache");
            let version = watch.state().digest;
            let columns = client.describe(&statement, Some(version)).await?;
            // RowBinary is the same without LowCardinality, which a table may not have around a number.
            let types: Vec<_> =
                columns.iter().map(|column| Type::parse(&column.type_name).logical().to_string()).collect();
            if let Some(own) = types.iter().find(|own| UNSTORABLE_TYPES.iter().any(|name| own.contains(name))) {
                return Err(Error::input(format!("A table cannot hold {own}.")));
            }
            let rows = client.bytes(statement.setting("max_result_bytes", 16 * MAX_CHUNK_BYTES), "RowBinary").await?;
            Ok((rows, types))
        };
        let subject = Subject::new(raw, &fill.time, &fill.inputs);
        let marked = watch.read_marked(subject, &fill.period.into(), (family, &fill.rests_on), read).await?;
        if let Some(((rows, types), mark)) = marked.filter(|((rows, _), _)| rows.len() <= MAX_CHUNK_BYTES) {
            // A copy has no spare capacity, which the weight would not count.
            let chunk =
                Chunk { rows: bytes::Bytes::copy_from_slice(&rows), types, period: fill.period, origins: fill.origins };
            self.shelves.entries.insert((self.owner, fill.key), Entry::Held(Arc::new(chunk), mark));
        }
        Ok(())
    }
}

struct Checked<'a> {
    shelf: &'a OwnShelf,
    states: &'a [&'a State],
}

impl Shelf for Checked<'_> {
    fn get(&self, table: &TableName, key: u128) -> Option<Arc<Chunk>> {
        let Entry::Held(chunk, mark) = self.shelf.shelves.entries.get(&(self.shelf.owner, key))? else { return None };
        let state = self.states.iter().find(|state| state.family.table.name == *table)?;
        (!state.doubtful_since(mark).overlaps(chunk.period)).then_some(chunk)
    }

    fn is_open(&self, table: &TableName) -> bool {
        self.states.iter().any(|state| state.family.table.name == *table && state.obstacle().is_none())
    }
}
