//! Which tables a backfill writes, and which it must not.

use itertools::Itertools;

use crate::catalog::{Family, Link, Rollup};
use crate::error::{Error, Result};
use crate::sql::ddl::Definition;
use crate::sql::{Expr, TableName, quote};
use crate::verify::{Pair, Session, is_called, links, parent};

/// One table with every view that writes to it. A bucket is always rewritten for all of them.
pub(super) struct Target<'a> {
    pub(super) family: &'a Family,
    /// One for each set of views that write the same columns. They share their buckets.
    pub(super) pairs: Vec<Pair>,
    /// The first of them, with the raw rows that any of them takes and all the rows of the table.
    pub(super) whole: Pair,
    pub(super) links: Vec<&'a Link>,
}

impl<'a> Target<'a> {
    fn new(session: &'a Session, family: &'a Family, first: &'a Rollup) -> Result<Self> {
        let name = &first.name;
        let rollups = family.rollups.iter().filter(|rollup| rollup.store == first.store).collect_vec();
        let links = session.catalog.schema.feeders(&first.store.table).collect_vec();
        let refusal = |why: String| Err(Error::input(format!("{name} cannot be backfilled. {why}")));
        if let Some(link) = links.iter().find(|link| link.refreshable) {
            return refusal(format!("Its view fills it whole: run SYSTEM REFRESH VIEW {}.", link.view));
        }
        if let Some(link) = links.iter().find(|link| !rollups.iter().any(|rollup| rollup.views.contains(&link.view))) {
            let (view, source, raw) = (&link.view, &link.source, &family.table.name);
            return refusal(format!(
                "{view} also feeds it, from {source}, with rows that cannot be checked against {raw}."
            ));
        }
        if !rollups.iter().map(|rollup| (&rollup.time, &rollup.stored_time)).all_equal() {
            return refusal("Its views cut time in different ways.".to_owned());
        }
        let filters: Option<Vec<Expr>> = rollups.iter().map(|rollup| Expr::all(rollup.filter.clone())).collect();
        let filter = filters.and_then(Expr::either).into_iter().collect();
        let whole = Pair::with_raw(session, family, &Rollup { filter, stored_filter: Vec::new(), ..first.clone() });
        let pairs = rollups.into_iter().map(|rollup| Pair::with_raw(session, family, rollup)).collect();
        Ok(Self { family, pairs, whole, links })
    }

    pub(super) fn table(&self) -> &Definition {
        &self.whole.rollup.store.local
    }
}

/// The family in which the table is a rollup on this server alone.
pub(super) async fn family_of(session: &Session, table: &TableName) -> Result<Family> {
    let schema = &session.catalog.schema;
    let mut families = session.families(|link| link.view == *table || schema.feeders(table).contains(link)).await?;
    let is_local = |family: &Family, rollup: &Rollup| {
        let reads_shards = |link: &Link| schema.behind(&link.source).is_some();
        family.raw.as_ref().is_ok_and(|raw| raw.cluster.is_none())
            && rollup.store.cluster.is_none()
            && !links(session, rollup).any(reads_shards)
    };
    let named = |family: &'_ Family| family.rollups.iter().position(|rollup| is_called(rollup, table));
    if let Some(found) =
        families.iter().position(|family| named(family).is_some_and(|at| is_local(family, &family.rollups[at])))
    {
        return Ok(families.swap_remove(found));
    }
    if let Some(rollup) = families.iter().find_map(|family| Some(&family.rollups[named(family)?])) {
        let through_distributed =
            |link: &Link| [&link.source, &link.target].iter().any(|end| schema.behind(end).is_some());
        return Err(Error::input(
            match (&rollup.store.cluster, links(session, rollup).find(|link| through_distributed(link))) {
                (Some(cluster), None) => {
                    format!(
                        "{table} is on the shards of {cluster}. {}",
                        on_each_shard(session, cluster, &rollup.store.local.name).await?
                    )
                }
                (_, link) => format!(
                    "{table} cannot be backfilled safely: {} goes through a Distributed table, so no server holds both a \
                 row and its aggregate. Create the view on each shard, from the local raw table to the local rollup, \
                 and backfill the local rollup there.",
                    link.map_or(table, |link| &link.view)
                ),
            },
        ));
    }
    let refused = families.iter().flat_map(|family| &family.refused).next();
    let own = families.iter().flat_map(|family| &family.refused).find(|refused| refused.name == *table);
    let targets = schema.readers(table).map(|link| &link.target).unique().join(", ");
    Err(Error::input(match own.or(refused) {
        Some(refused) => format!("{} cannot be backfilled. {}", refused.name, refused.reason.message),
        None if targets.is_empty() => format!("No materialized view writes to {table}."),
        None => format!("{table} is a raw table. Name one of its rollups: {targets}."),
    }))
}

async fn on_each_shard(session: &Session, cluster: &str, local: &TableName) -> Result<String> {
    let sql = format!(
        "SELECT argMin(host_name, replica_num) AS text FROM system.clusters WHERE cluster = {} \
         GROUP BY shard_num ORDER BY shard_num",
        quote::string(cluster)
    );
    let command = |host: &String| format!("\n  rollhouse --url http://{host}:8123 backfill {local}");
    let commands: String = session.texts(sql).await?.iter().map(command).collect();
    Ok(format!("Run this for one replica of each shard, with its own HTTP port:{commands}"))
}

/// The table and then each rollup below it, with what the user should know of the rest.
pub(super) async fn with_cascades<'a>(
    session: &'a Session,
    family: &'a Family,
    table: &TableName,
) -> Result<(Vec<Target<'a>>, Vec<String>)> {
    let schema = &session.catalog.schema;
    let first = family.rollups.iter().find(|rollup| is_called(rollup, table));
    let first = first.ok_or_else(|| Error::internal(format!("{table} is not in its family.")))?;
    let (mut targets, mut notes) = (vec![Target::new(session, family, first)?], Vec::new());
    let below = [&first.store.table].into_iter().chain(&first.views).flat_map(|table| schema.readers(table));
    let below = below.flat_map(|link| [link].into_iter().chain(schema.downstream(&link.target)));
    for link in below.unique_by(|link| &link.target) {
        match family
            .rollups
            .iter()
            .find(|rollup| rollup.views.contains(&link.view))
            .map(|own| Target::new(session, family, own))
        {
            Some(Ok(target)) => targets.push(target),
            Some(Err(refusal)) => notes.push(refusal.message),
            None if parent(family, link).is_some()
                && family.refused.iter().any(|own| [&link.target, &link.view].contains(&&own.name)) =>
            {
                notes.push(format!(
                    "{} reads {} and gets none of these rows: it is not a usable rollup.",
                    link.view, link.source
                ));
            }
            None => {}
        }
    }
    if let Some((_, cluster)) = schema.in_front(&first.store.table).next() {
        notes.push(format!(
            "This is one shard of {cluster}. {}",
            on_each_shard(session, cluster, &first.store.table).await?
        ));
    }
    Ok((targets, notes))
}
