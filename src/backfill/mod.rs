//! Filling a rollup's history while inserts go on.
//!
//! Each step keeps to one rule: the rollup never gets a row twice.
//!
//! 1. The view's own SELECT aggregates some periods into a staging table, from one snapshot of raw.
//! 2. The inserts that are running are waited for. The view has now delivered every row of that snapshot that it ever
//!    will.
//! 3. Whatever the rollup holds in those periods is deleted. In history that is mostly nothing.
//! 4. The staged parts are attached. That triggers no view, so a cascade is filled in a turn of its own.
//!
//! A row that arrives after 3 comes through the view alone. One that arrives between 1 and 3 is missing, so its bucket
//! is done again. A kill leaves at worst a bucket that holds less than raw, which is what the next run looks for: no
//! progress is stored.

mod filling;
mod select;
mod staging;
mod target;

use std::collections::HashMap;

use serde::Serialize;

use self::filling::Filling;
use crate::error::Result;
use crate::sql::TableName;
use crate::time::Interval;
use crate::verify::{Period, Progress, Session};

#[derive(Debug, Clone, Copy)]
pub struct Wishes {
    /// Widened to whole buckets.
    pub range: Interval,
    /// Also rewrite the periods that hold more than raw, or something else.
    pub repair: bool,
    pub dry_run: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Backfill {
    /// Each parent before its cascades.
    pub tables: Vec<Report>,
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub table: String,
    /// Raw's rows in what was filled and repaired.
    pub rows: u64,
    pub filled: Vec<Period>,
    pub repaired: Vec<Period>,
    /// The table that has what a repair replaced.
    pub backup: Option<String>,
    /// The rollup holds more than raw or something else, and was left so.
    pub differing: Vec<Period>,
    /// Written without a pause. These may still hold less than raw.
    pub busy: Vec<Period>,
    /// The view's SELECT does not give what raw holds.
    pub unfillable: Vec<Period>,
}

impl Backfill {
    pub fn is_complete(&self) -> bool {
        self.tables
            .iter()
            .all(|table| table.differing.is_empty() && table.busy.is_empty() && table.unfillable.is_empty())
    }
}

/// Fills a rollup and those that it feeds.
pub async fn backfill(
    session: &Session,
    table: &TableName,
    wishes: Wishes,
    progress: &dyn Progress,
) -> Result<Backfill> {
    let family = target::family_of(session, table).await?;
    let (targets, notes) = target::with_cascades(session, &family, table).await?;
    let (mut tables, mut sound) = (Vec::new(), HashMap::new());
    for target in &targets {
        let (report, equal_to_raw) = Filling::run(session, target, &sound, wishes, progress).await?;
        sound.insert(target.table().name.clone(), equal_to_raw);
        tables.push(report);
    }
    Ok(Backfill { tables, notes })
}
