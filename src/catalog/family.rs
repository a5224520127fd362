//! A raw table with everything that its views lead to.

use std::collections::HashMap;
use std::sync::Arc;

use super::meaning::Meaning;
use super::target::Target;
use super::{Link, Retention, Rollup, Schema, Types};
use crate::model::{Axis, Context};
use crate::reason::{Code, Reason};
use crate::sql::ddl::Definition;
use crate::sql::{Expr, TableName};

/// Cascades are seldom more than three deep. This ends a cycle.
const MAX_CASCADE: usize = 8;

/// Where rows are read, and where their parts are.
#[derive(Debug, Clone, PartialEq)]
pub struct Store {
    /// What a query reads.
    pub table: TableName,
    /// The same table, or the one on each shard if that is Distributed.
    pub local: Arc<Definition>,
    pub cluster: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Refused {
    pub name: TableName,
    pub reason: Reason,
}

#[derive(Debug, Clone)]
pub struct Family {
    /// The table as queries see it.
    pub table: Arc<Definition>,
    /// It is refused where its rows can change with no part changing.
    pub raw: Result<Store, Reason>,
    pub rollups: Vec<Rollup>,
    pub refused: Vec<Refused>,
    /// Raw's TTL, in terms of each time column that a rollup uses.
    retention: Vec<(String, Retention)>,
}

struct Builder<'a> {
    schema: &'a Schema,
    tables: &'a HashMap<TableName, Arc<Definition>>,
    types: &'a Types,
    context: Context<'a>,
    family: Family,
}

impl Family {
    /// `tables` holds the definitions of [`Schema::related`].
    pub fn build(
        table: Arc<Definition>,
        schema: &Schema,
        tables: &HashMap<TableName, Arc<Definition>>,
        types: &Types,
        context: Context,
    ) -> Self {
        let raw = store(&table.name, schema, tables).and_then(|store| match store.local.merging() {
            "MergeTree" => Ok(store),
            engine => Err(Code::UnsupportedSource
                .because(format!("{} is a {engine}, whose rows can change after a view has seen them.", table.name))),
        });
        let family =
            Self { table: table.clone(), raw, rollups: Vec::new(), refused: Vec::new(), retention: Vec::new() };
        let mut builder = Builder { schema, tables, types, context, family };
        let meaning = Meaning::of_raw(&table);
        for link in schema.readers(&table.name) {
            builder.follow(link, &table, &meaning, link.source != table.name, 0);
        }
        let queued = |link: &&Link| tables.get(&link.source).is_some_and(|source| !source.engine.contains("MergeTree"));
        for link in schema.siblings(&table.name).filter(queued) {
            let on_shards = schema.feeders(&table.name).all(|feeder| feeder.target != table.name);
            builder.follow(link, &table, &meaning, on_shards, 0);
        }
        builder.finish()
    }

    pub fn retention(&self, time: &Axis) -> Option<&Retention> {
        self.retention.iter().find(|(column, _)| *column == time.column).map(|(_, retention)| retention)
    }

    /// Moves the rollups that an admin has excluded to the refused ones.
    pub fn exclude(&mut self, excluded: impl Fn(&TableName) -> bool) {
        let out = |rollup: &mut Rollup| {
            [&rollup.name, &rollup.store.local.name].into_iter().chain(&rollup.views).any(&excluded)
        };
        let reason = Code::Excluded.because("The data source's settings exclude it.");
        self.refused.extend(
            self.rollups.extract_if(.., out).map(|rollup| Refused { name: rollup.name, reason: reason.clone() }),
        );
    }
}

fn store(table: &TableName, schema: &Schema, tables: &HashMap<TableName, Arc<Definition>>) -> Result<Store, Reason> {
    let behind = schema.behind(table);
    let name = behind.map_or(table, |(_, local)| local);
    let local = tables.get(name).filter(|local| !local.columns.is_empty()).ok_or_else(|| {
        Code::MissingGrant
            .because(format!("The definition of {name} cannot be read. It needs SELECT on the whole table."))
    })?;
    Ok(Store { table: table.clone(), local: local.clone(), cluster: behind.map(|(cluster, _)| cluster.to_owned()) })
}

impl Builder<'_> {
    /// `on_shards` says that the view sees only its own shard's rows of a Distributed raw table.
    fn follow(&mut self, link: &Link, source: &Definition, upstream: &Meaning, on_shards: bool, depth: usize) {
        let meaning = upstream.through(link, source, &self.family.table, self.context);
        let target = self.tables.get(&link.target).cloned();
        let is_inner = link.target.name.starts_with(".inner");
        let name = if is_inner { &link.view } else { &link.target };
        if target.as_ref().is_none_or(|target| target.engine != "Null") {
            match meaning.clone().and_then(|meaning| self.rollup(link, name, &meaning, on_shards)) {
                Ok(rollup) => self.add(rollup),
                Err(reason) => self.family.refused.push(Refused { name: name.clone(), reason }),
            }
        }
        let (Ok(meaning), Some(target), true) = (meaning, target, depth < MAX_CASCADE) else { return };
        let meaning = meaning.stored_in(&target, self.context);
        let schema = self.schema;
        for next in schema.readers(&link.target).chain(schema.readers(&link.view)) {
            let below_distributed = next.source != link.target && next.source != link.view;
            self.follow(next, &target, &meaning, on_shards || below_distributed, depth + 1);
        }
    }

    fn rollup(&self, link: &Link, name: &TableName, meaning: &Meaning, on_shards: bool) -> Result<Rollup, Reason> {
        let raw = self.family.raw.as_ref().map_err(Reason::clone)?;
        let mut read = &link.target;
        if on_shards && self.schema.behind(read).is_none() {
            let same_cluster = |(_, cluster): &(_, &str)| raw.cluster.as_deref().is_none_or(|own| own == *cluster);
            (read, _) = self.schema.in_front(&link.target).find(same_cluster).ok_or_else(|| {
                Code::UnsupportedTarget.because("It is on each shard, and no Distributed table joins the shards' rows.")
            })?;
        }
        let store = store(read, self.schema, self.tables)?;
        if raw.local.is_replicated() && !store.local.is_replicated() {
            return Err(Code::UnsupportedTarget
                .because("The raw table is replicated and it is not, so it holds only one replica's inserts."));
        }
        let name = if *read == link.target { name } else { read };
        let target = Target { raw: &self.family.table, store: &store, types: self.types, context: self.context };
        target.rollup(name.clone(), link.view.clone(), meaning)
    }

    /// Views that write the same columns to one table make one rollup, of the rows that any of them takes.
    fn add(&mut self, rollup: Rollup) {
        let alike = |other: &&mut Rollup| {
            **other == Rollup { views: other.views.clone(), filter: other.filter.clone(), ..rollup.clone() }
        };
        let Some(other) = self.family.rollups.iter_mut().filter(|other| other.name == rollup.name).find(alike) else {
            return self.family.rollups.push(rollup);
        };
        if other.filter != rollup.filter {
            let filters = [std::mem::take(&mut other.filter), rollup.filter].map(Expr::all);
            other.filter.extend(filters.into_iter().collect::<Option<Vec<_>>>().and_then(Expr::either));
        }
        other.views.extend(rollup.views);
    }

    fn finish(mut self) -> Family {
        let own = self.schema.downstream(&self.family.table.name);
        // A backfill goes through a Null table.
        let harmless = |link: &Link| {
            own.contains(&link) || self.tables.get(&link.source).is_some_and(|source| source.engine == "Null")
        };
        let mut retention = Vec::new();
        for rollup in &mut self.family.rollups {
            rollup.exclusive = self.schema.feeders(&rollup.store.table).all(harmless);
            let raw =
                self.family.raw.iter().filter_map(|raw| Retention::of(&raw.local, &rollup.time, false, self.context));
            retention.extend(raw.map(|retention| (rollup.time.column.clone(), retention)));
        }
        retention.dedup();
        Family { retention, ..self.family }
    }
}
