//! The one small query that asks whether anything has changed.

use futures::future::try_join_all;
use itertools::Itertools;
use serde::Deserialize;

use super::listing::{self, Listed, Listing};
use super::policies::filtered;
use crate::catalog::{Catalog, Store, is_denied};
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, Result};
use crate::reason::Reason;
use crate::sql::{TableName, quote};
use crate::time::{MILLISECOND, Nanos};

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
    pub(super) listing: Listing,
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
            let (part, input) = listing::clauses(stores, cluster);
            match grants.parts {
                true => format!("SELECT {head}, parts FROM (SELECT groupArray({part}) AS parts {input})"),
                false => format!("SELECT {head}, emptyArrayUInt8() AS parts"),
            }
        };
        let clusters = listing::clusters(stores);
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
            listing: Listing::default(),
        };
        for (cluster, row) in clusters.into_iter().zip(rows) {
            poll.listing.add(cluster, row.parts);
        }
        Ok(poll)
    }
}
