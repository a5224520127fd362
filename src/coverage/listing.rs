//! Tables' active parts, as `system.parts` lists them.

use std::collections::HashMap;

use futures::future::try_join_all;
use itertools::Itertools;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use super::part::Part;
use super::scan::Subject;
use crate::catalog::{Catalog, Store};
use crate::clickhouse::{Client, Statement};
use crate::error::Result;
use crate::model::Form;
use crate::sql::{Expr, TableName, quote};
use crate::time::{DAY, Grain, Interval, MINUTE, SECOND};

const COLUMNS: &str = "database, table, name, partition_id, hash_of_all_files, rows, data_uncompressed_bytes, \
    toUInt32(min_time), toUInt32(max_time), toUInt16(min_date), toUInt16(max_date), has_lightweight_delete";

/// A part's shard, and then its [`COLUMNS`].
#[derive(Debug, Deserialize)]
pub(super) struct Listed {
    shard: u32,
    database: String,
    table: String,
    name: String,
    partition: String,
    hash: String,
    rows: u64,
    bytes: u64,
    min_time: i64,
    max_time: i64,
    min_date: i64,
    max_date: i64,
    masked: u8,
}

/// By cluster and local table.
#[derive(Debug, Default)]
pub(super) struct Listing(HashMap<(Option<String>, TableName), Vec<Listed>>);

/// Each takes a statement of its own.
pub(super) fn clusters<'a>(stores: &[&'a Store]) -> Vec<&'a Option<String>> {
    stores.iter().map(|store| &store.cluster).unique().collect()
}

/// The expression for a [`Listed`], and the FROM and WHERE clauses that give one for each part on a cluster.
pub(super) fn clauses(stores: &[&Store], cluster: &Option<String>) -> (String, String) {
    let (shard, from) = match cluster {
        Some(cluster) => ("_shard_num", format!("cluster({}, system.parts)", quote::string(cluster))),
        None => ("0", "system.parts".to_owned()),
    };
    let among = Catalog::among(stores.iter().map(|store| &store.local.name), "table");
    (format!("({shard}, {COLUMNS})"), format!("FROM {from} WHERE active AND {among}"))
}

impl Listing {
    /// It takes a third of the time of a whole poll.
    pub(super) async fn take(client: &Client, stores: &[&Store]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Row {
            part: Listed,
        }
        let list = async |cluster| {
            let (part, input) = clauses(stores, cluster);
            client.rows::<Row>(Statement::new(format!("SELECT {part} AS part {input}")).purpose("confirm")).await
        };
        let (mut listing, clusters) = (Self::default(), clusters(stores));
        for (cluster, rows) in clusters.iter().zip(try_join_all(clusters.iter().copied().map(list)).await?) {
            listing.add(cluster, rows.into_iter().map(|row| row.part));
        }
        Ok(listing)
    }

    pub(super) fn add(&mut self, cluster: &Option<String>, parts: impl IntoIterator<Item = Listed>) {
        for part in parts {
            self.0.entry((cluster.clone(), TableName::new(&part.database, &part.table))).or_default().push(part);
        }
    }

    pub(super) fn parts_of(&self, subject: &Subject) -> Vec<Part> {
        let store = &subject.store;
        let listed = self.0.get(&(store.cluster.clone(), store.local.name.clone())).map_or(&[][..], Vec::as_slice);
        let (patches, parts): (Vec<_>, Vec<_>) = listed.iter().partition(|part| part.partition.starts_with("patch-"));
        let coarse = subject.has_unordered_states();
        let mut copies: HashMap<String, usize> = HashMap::new();
        let part = |part: &Listed| {
            // A patch changes what a part reads as, and not its files.
            let own = |patch: &&&Listed| {
                patch.shard == part.shard && patch.partition.ends_with(&format!("-{}", part.partition))
            };
            let patches = patches.iter().filter(own).map(|patch| &patch.name).join(" ");
            let name = if patches.is_empty() { "" } else { &part.name };
            let identity = format!("{} {} {name} {patches}", part.shard, part.hash);
            let copy = copies.entry(identity.clone()).and_modify(|copy| *copy += 1).or_default();
            Part {
                key: xxh3_128(format!("{identity} {copy}").as_bytes()),
                shard: part.shard,
                name: part.name.clone(),
                rows: part.rows,
                bytes: part.bytes,
                span: span(part, subject).unwrap_or(Interval::ALL),
                masked: part.masked != 0 || !patches.is_empty(),
                coarse,
            }
        };
        parts.into_iter().filter(|part| part.rows > 0).map(part).collect()
    }
}

/// `system.parts` has the least and greatest value of the partition key's one time column.
fn span(part: &Listed, subject: &Subject) -> Option<Interval> {
    let table = &subject.store.local;
    let mut keyed = Vec::new();
    table
        .partition_key
        .iter()
        .for_each(|key| key.visit(&mut |node: &Expr| keyed.extend(node.as_name().and_then(|name| table.column(name)))));
    let only = keyed
        .into_iter()
        .filter(|column| column.data_type.is_temporal())
        .map(|column| &column.name)
        .unique()
        .exactly_one()
        .ok()?;
    let span = match &subject.time.reading.form {
        _ if *only != subject.time.column => return None,
        Form::DateTime(_) | Form::DateTime64(_) if part.min_time > 0 && part.min_time <= part.max_time => {
            Interval::new(part.min_time * SECOND, (part.max_time + 1) * SECOND)
        }
        Form::Date(zone) if part.min_date > 0 && part.min_date <= part.max_date => {
            let start_of = |day: i64| zone.start_of(crate::time::Zone::UTC.wall_clock(day * DAY).date());
            Interval::new(start_of(part.min_date), start_of(part.max_date) + 1)
        }
        _ => return None,
    };
    Grain::fixed(MINUTE).around(&span.into()).hull()
}
