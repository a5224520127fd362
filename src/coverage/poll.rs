//! The one small query that asks whether anything has changed.

use std::collections::HashMap;

use futures::future::try_join_all;
use itertools::Itertools;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_128;

use super::ledger::Part;
use super::policies::filtered;
use super::scan::Subject;
use crate::catalog::{Catalog, Store, is_denied};
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};
use crate::model::Form;
use crate::reason::Reason;
use crate::sql::{Expr, TableName, quote};
use crate::time::{DAY, Grain, Interval, MILLISECOND, MINUTE, Nanos, SECOND};

const PARTS: &str = "groupArray((SHARD, database, table, name, partition_id, hash_of_all_files, rows, \
    data_uncompressed_bytes, toUInt32(min_time), toUInt32(max_time), toUInt16(min_date), toUInt16(max_date), \
    has_lightweight_delete)) AS parts";

/// A row of `system.parts`, in the order of [`PARTS`].
#[derive(Debug, Deserialize)]
struct Listed {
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

/// The system tables that this user may read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Grants {
    pub(super) parts: bool,
    policies: bool,
}

impl Grants {
    pub(super) const ALL: Self = Self { parts: true, policies: true };

    fn fewer(self) -> Option<Self> {
        match (self.parts, self.policies) {
            (parts, true) => Some(Self { parts, policies: false }),
            (true, false) => Some(Self { parts: false, policies: true }),
            (false, false) => None,
        }
    }
}

#[derive(Debug, Deserialize)]
struct Row {
    now: i64,
    digest: Option<u64>,
    mutating: Option<u64>,
    policies: Option<u64>,
    parts: Vec<Listed>,
}

#[derive(Debug)]
pub(super) struct Poll {
    pub(super) now: Nanos,
    pub(super) digest: u64,
    /// A mutation shows in reads before it shows in parts.
    pub(super) mutating: bool,
    pub(super) grants: Grants,
    /// The tables whose rows a policy filters for this user.
    pub(super) filtered: Vec<(TableName, Reason)>,
    /// By cluster and local table.
    parts: HashMap<(Option<String>, TableName), Vec<Listed>>,
}

fn ask(sql: String) -> Statement {
    Statement::new(sql).purpose("watch")
}

impl Poll {
    /// Starts from `grants`, and does with fewer if it must.
    pub(super) async fn take(client: &Client, stores: &[&Store], digest_sql: &str, mut grants: Grants) -> Result<Self> {
        loop {
            match (Self::take_with(client, stores, digest_sql, grants).await, grants.fewer()) {
                (Err(error), Some(fewer)) if is_denied(&error) => grants = fewer,
                (poll, _) => return poll,
            }
        }
    }

    async fn take_with(client: &Client, stores: &[&Store], digest_sql: &str, grants: Grants) -> Result<Self> {
        let locals = stores.iter().map(|store| &store.local.name);
        let all = locals.clone().chain(stores.iter().map(|store| &store.table));
        let mutating = match client.server().await?.is_at_least(25, 8) {
            true => format!(
                "(SELECT sum(active_on_fly_data_mutations) FROM system.tables WHERE {})",
                Catalog::among(locals.clone(), "name")
            ),
            false => "0".to_owned(),
        };
        // A policy on a whole database has no table.
        let policies = match grants.policies {
            true => format!(
                "(SELECT count() FROM system.row_policies WHERE database IN ({}))",
                all.map(|table| quote::string(&table.database)).unique().join(", ")
            ),
            false => "1".to_owned(),
        };
        let head = format!(
            "toUnixTimestamp64Milli(now64(3)) AS now, ({digest_sql}) AS digest, {mutating} AS mutating, {policies} AS policies"
        );
        let select = |cluster: &Option<String>| {
            let (shard, from) = match cluster {
                _ if !grants.parts => return format!("SELECT {head}, emptyArrayUInt8() AS parts"),
                Some(cluster) => ("_shard_num", format!("cluster({}, system.parts)", quote::string(cluster))),
                None => ("0", "system.parts".to_owned()),
            };
            let among = Catalog::among(locals.clone(), "table");
            format!(
                "SELECT {head}, parts FROM (SELECT {} FROM {from} WHERE active AND {among})",
                PARTS.replace("SHARD", shard)
            )
        };
        let clusters: Vec<&Option<String>> = stores.iter().map(|store| &store.cluster).unique().collect();
        let replies = try_join_all(clusters.iter().map(|cluster| client.rows::<Row>(ask(select(cluster))))).await?;
        let rows: Vec<Row> = replies.into_iter().flatten().collect();
        let first = rows
            .first()
            .filter(|_| rows.len() == clusters.len())
            .ok_or_else(|| Error::internal("The list of parts is missing."))?;
        let mut poll = Self {
            now: first.now * MILLISECOND,
            digest: first.digest.unwrap_or_default(),
            mutating: first.mutating.is_some_and(|count| count > 0),
            grants,
            filtered: if first.policies == Some(0) { Vec::new() } else { filtered(client, stores).await? },
            parts: HashMap::new(),
        };
        for (cluster, row) in clusters.into_iter().zip(rows) {
            for part in row.parts {
                poll.parts
                    .entry((cluster.clone(), TableName::new(&part.database, &part.table)))
                    .or_default()
                    .push(part);
            }
        }
        Ok(poll)
    }

    pub(super) fn parts_of(&self, subject: &Subject) -> Vec<Part> {
        let store = &subject.store;
        let listed = self.parts.get(&(store.cluster.clone(), store.local.name.clone())).map_or(&[][..], Vec::as_slice);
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
