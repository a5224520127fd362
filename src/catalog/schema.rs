//! The server's tables, and the views that carry rows from one to another.

use std::cell::RefCell;
use std::collections::HashMap;

use itertools::Itertools;

use crate::reason::{Code, Reason};
use crate::sql::ddl::{Definition, View};
use crate::sql::types::Type;
use crate::sql::{self, Expr, TableName};

/// A materialized view.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Link {
    pub view: TableName,
    /// The first table that it reads, whose inserts trigger it.
    pub source: TableName,
    pub target: TableName,
    pub refreshable: bool,
    pub select: String,
}

impl Link {
    /// `inner` is the table that a view without `TO` writes to.
    pub fn new(name: &TableName, view: View, inner: &str) -> Option<Self> {
        let source = match sql::parse(&view.select) {
            Ok(statement) => statement.tables(&name.database).into_iter().next()?,
            Err(_) => first_table(&view.select, &name.database)?,
        };
        let target = view.target.unwrap_or_else(|| TableName::new(&name.database, inner));
        Some(Self { view: name.clone(), source, target, refreshable: view.refreshable, select: view.select })
    }
}

/// So that a view which cannot be read is at least listed, with that reason, under its table.
fn first_table(select: &str, database: &str) -> Option<TableName> {
    let tokens = sql::token::tokenize(select).ok()?;
    let found = tokens.windows(4).find(|window| window[0].is("FROM") && window[2].is("."))?;
    Some(TableName::new(found[1].name().unwrap_or_else(|| database.to_owned()), found[3].name()?))
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schema {
    pub links: Vec<Link>,
    /// Each Distributed table, with its cluster and the table on each shard.
    pub distributed: Vec<(TableName, String, TableName)>,
}

impl Schema {
    pub fn add(&mut self, table: Definition, inner: &str) {
        let text = |arg: &Expr| arg.as_string().or_else(|| arg.as_name().map(str::to_owned));
        if let Some(view) = table.view {
            self.links.extend(Link::new(&table.name, view, inner));
        } else if table.engine == "Distributed"
            && let Some((cluster, database, name)) = table.engine_args.iter().map_while(text).next_tuple()
        {
            self.distributed.push((table.name, cluster, TableName::new(database, name)));
        }
    }

    /// The cluster and the local table behind a Distributed one.
    pub fn behind(&self, table: &TableName) -> Option<(&str, &TableName)> {
        let (_, cluster, local) = self.distributed.iter().find(|(name, ..)| name == table)?;
        Some((cluster, local))
    }

    /// The Distributed tables over a local one, with their clusters.
    pub fn in_front<'a>(&'a self, local: &'a TableName) -> impl Iterator<Item = (&'a TableName, &'a str)> {
        self.distributed.iter().filter(move |(.., own)| own == local).map(|(name, cluster, _)| (name, cluster.as_str()))
    }

    /// The views that rows written to a table pass through.
    pub fn readers<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Link> {
        let local = self.behind(table).map(|(_, local)| local);
        let reads = move |source: &TableName| source == table || Some(source) == local;
        self.links.iter().filter(move |link| reads(&link.source))
    }

    /// The views that write to a table, directly or through a Distributed one.
    pub fn feeders<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Link> {
        let local = |table| self.behind(table).map_or(table, |(_, local)| local);
        self.links.iter().filter(move |link| local(&link.target) == local(table))
    }

    /// The views that get the same rows as a table does, from the Null table or the queue in front of it.
    pub fn siblings<'a>(&'a self, table: &'a TableName) -> impl Iterator<Item = &'a Link> {
        let own: Vec<&Link> = self.feeders(table).collect();
        let sources: Vec<&TableName> = own.iter().map(|link| &link.source).unique().collect();
        sources.into_iter().flat_map(|source| self.readers(source)).filter(move |link| !own.contains(link))
    }

    /// Each table that may have rollups, those first that no view writes to.
    pub fn sources(&self) -> impl Iterator<Item = &TableName> {
        let sources = self.links.iter().map(|link| &link.source).unique();
        let sources = sources.flat_map(|source| self.in_front(source).map(|(table, _)| table).chain([source]));
        // A table that a queue fills is raw to the queue's other views.
        let queued = self.links.iter().map(|link| &link.target).filter(|target| self.siblings(target).next().is_some());
        sources.chain(queued).unique().sorted_by_key(|table| self.feeders(table).count())
    }

    /// Every view that a table's rows can reach.
    pub fn downstream<'a>(&'a self, table: &'a TableName) -> Vec<&'a Link> {
        let mut links: Vec<&Link> = self.readers(table).chain(self.siblings(table)).unique().collect();
        let mut next = 0;
        while let Some(&link) = links.get(next) {
            let further = self.readers(&link.target).chain(self.readers(&link.view));
            let further: Vec<&Link> = further.filter(|link| !links.contains(link)).unique().collect();
            links.extend(further);
            next += 1;
        }
        links
    }

    /// The tables whose definitions decide what a table's rollups mean, itself included.
    pub fn related(&self, table: &TableName) -> Vec<TableName> {
        let links = self.downstream(table);
        let ends =
            links.iter().flat_map(|link| self.feeders(&link.target)).flat_map(|link| [&link.source, &link.target]);
        let mut related = Vec::new();
        for table in [table].into_iter().chain(ends) {
            related.push(table);
            related.extend(self.behind(table).map(|(_, local)| local));
            related.extend(self.in_front(table).map(|(name, _)| name));
        }
        related.into_iter().sorted().dedup().cloned().collect()
    }
}

/// The types of expressions over a raw table. Only the server knows them, so a first pass collects the questions.
#[derive(Debug, Default)]
pub struct Types {
    pub known: HashMap<Expr, Type>,
    pub asked: RefCell<Vec<Expr>>,
}

impl Types {
    pub(super) fn of(&self, expr: &Expr, raw: &Definition) -> Result<Type, Reason> {
        let column = expr.as_column().and_then(|name| raw.column(name)).map(|column| &column.data_type);
        column.or_else(|| self.known.get(expr)).map(Type::logical).ok_or_else(|| {
            self.asked.borrow_mut().push(expr.clone());
            Code::UnsupportedView.because(format!("The server cannot evaluate {expr} on {}.", raw.name))
        })
    }
}
