//! Reading parts for the digests of their minutes.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;

use super::ledger::Digests;
use super::part::{Part, PartKey};
use crate::catalog::{Rollup, Store};
use crate::clickhouse::{Client, Statement};
use crate::error::Result;
use crate::model::Axis;
use crate::sql::Expr;
use crate::sql::compose::{Composed, numbered};
use crate::sql::ddl::Column;

/// What one ledger watches: some columns of a table, by the minutes of one of them.
#[derive(Debug, Clone)]
pub struct Subject {
    pub(super) store: Store,
    pub(super) time: Axis,
    /// With their types and defaults, since those decide what old parts read as.
    columns: Vec<Column>,
}

impl PartialEq for Subject {
    fn eq(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}

impl Subject {
    pub fn new<'a>(store: &Store, time: &Axis, inputs: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut names: BTreeSet<&str> = inputs.into_iter().flat_map(Expr::columns).collect();
        names.insert(&time.column);
        let columns = names.into_iter().filter_map(|name| store.local.column(name)).cloned().collect();
        Self { store: store.clone(), time: time.clone(), columns }
    }

    pub(super) fn of_rollup(rollup: &Rollup) -> Self {
        let dimensions = rollup.dimensions.iter().map(|dimension| &dimension.stored);
        let stored =
            dimensions.chain(rollup.measures.iter().map(|measure| &measure.stored)).chain(&rollup.stored_filter);
        Self::new(&rollup.store, &rollup.stored_time, stored)
    }

    /// Whether a change to the other is also a change to this.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.store.table == other.store.table
            && self.store.local.name == other.store.local.name
            && self.time == other.time
            && other.columns.iter().all(|column| self.columns.contains(column))
    }

    pub(super) fn has_unordered_states(&self) -> bool {
        self.columns.iter().any(is_unordered)
    }

    /// About how long one core takes to read a part.
    pub(super) fn cost(&self, part: &Part) -> Duration {
        let share = self.columns.len() as f64 / self.store.local.columns.len().max(1) as f64;
        Duration::from_nanos(part.rows * 10 + (part.bytes as f64 * share) as u64)
    }

    /// A part that gave no rows is left out: it may have been merged away.
    pub(super) async fn scan(
        &self,
        client: &Client,
        parts: &[Part],
        statement: impl Fn(String) -> Statement,
    ) -> Result<Vec<(PartKey, Digests)>> {
        #[derive(Deserialize)]
        struct Scanned {
            shard: u32,
            part: String,
            digests: Digests,
        }
        let virtual_column = Expr::column;
        let shard = if self.store.cluster.is_some() { virtual_column("_shard_num") } else { Expr::literal(0) };
        let minute = self.time.seconds().with("intDiv", Expr::literal(60));
        let row = Expr::call("cityHash64", self.columns.iter().map(hashable));
        let names = parts.iter().map(|part| &part.name).unique().map(|name| Expr::string(name));
        let minutes = Composed {
            keys: numbered("_k", [shard, virtual_column("_part"), minute]),
            values: numbered("_m", [row.apply("sum")]),
            from: self.store.table.sql(),
            filter: vec![virtual_column("_part").with("in", Expr::call("tuple", names))],
            grouped: true,
        };
        let sql = format!(
            "SELECT _k0 AS shard, _k1 AS part, groupArray((_k2 + 0, _m0)) AS digests FROM ({}) GROUP BY _k0, _k1",
            minutes.sql()
        );
        let scanned = client.rows::<Scanned>(statement(sql).purpose("scan")).await?;
        let mut scanned: std::collections::HashMap<_, _> =
            scanned.into_iter().map(|row| ((row.shard, row.part), row.digests)).collect();
        let mut found = Vec::new();
        for part in parts {
            match scanned.remove(&(part.shard, part.name.clone())) {
                Some(digests) => found.push((part.key, digests)),
                None if part.masked && self.is_active(client, part).await? => found.push((part.key, Vec::new())),
                None => {}
            }
        }
        Ok(found)
    }

    /// If it is active now, it was while it was read, and so its rows are all deleted.
    async fn is_active(&self, client: &Client, part: &Part) -> Result<bool> {
        let from = match &self.store.cluster {
            Some(cluster) => {
                format!("cluster({}, system.parts) WHERE _shard_num = {} AND", Expr::string(cluster), part.shard)
            }
            None => "system.parts WHERE".to_owned(),
        };
        let among = crate::catalog::Catalog::among([&self.store.local.name], "table");
        let sql = format!("SELECT 1 FROM {from} active AND {among} AND name = {}", Expr::string(&part.name));
        Ok(!client.bytes(Statement::new(sql).purpose("scan"), "TSV").await?.is_empty())
    }
}

/// A state that holds a hash table is written in another order by each merge.
fn is_unordered(column: &Column) -> bool {
    let hashed = |arg: &String| ["uniq", "Uniq", "Map", "BFloat16", "Weighted"].iter().any(|sign| arg.contains(sign));
    column.data_type.name == "AggregateFunction" && column.data_type.args.iter().any(hashed)
}

/// The column in a form that every version can hash, and in which NULL is a value.
fn hashable(column: &Column) -> Expr {
    let (value, base) = (Expr::column(&column.name), column.data_type.base());
    let plain = base.is_number() || base.is_temporal() || base.name.ends_with("String");
    match base.name.as_str() {
        _ if is_unordered(column) => value.cast("String").apply("bitCount"),
        "AggregateFunction" => value.cast("String"),
        _ if !plain => value.apply("tuple").apply("toString"),
        _ if column.data_type.is_nullable() => value.apply("cityHash64").with("ifNull", Expr::literal(1)),
        // Alone, it is hashed once for each distinct value.
        _ if column.data_type.name == "LowCardinality" => value.apply("cityHash64"),
        _ => value,
    }
}
