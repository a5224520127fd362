//! Ad hoc filters become predicates in every SELECT that reads a table with their column.
//!
//! With `site = a`, `SELECT upper(site) AS site FROM ev WHERE x OR y` becomes
//! `SELECT upper(site) AS site FROM ev WHERE (x OR y) AND ev.site = 'a'`. The table's name keeps the alias from
//! capturing the filter, and the planner sees a predicate like any other.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::saved::Filter;
use super::schema::{Field, Source, Table, Tables, names_in};
use super::template::{Kind, Template, check_size};
use crate::error::{Error, Result};
use crate::sql::select::{self, Select, SourceKind, Statement};
use crate::sql::splice::Splice;
use crate::sql::token::{self, Token, unquote};
use crate::sql::{Op, Span, TableName, parse, print, quote};

/// What the SQL reads.
pub(super) fn sources(sql: &str, database: &str) -> Result<Vec<Source>> {
    let Ok(statement) = parse(sql) else {
        return Ok(likely_tables(&Template::new(sql)?, database).into_iter().map(Source::Table).collect());
    };
    let reader = Reader::new(&statement, database);
    Ok((0..statement.selects.len()).flat_map(|index| reader.reads(index)).map(|read| read.source).unique().collect())
}

pub(super) struct Filtering<'a> {
    filters: Vec<&'a Filter>,
    database: &'a str,
    /// The tables that may be filtered, and where each has the filters' keys.
    tables: HashMap<&'a Source, (&'a Table, Vec<Option<Field>>)>,
}

impl<'a> Filtering<'a> {
    /// `only` names the tables to filter; empty, it means all.
    pub(super) fn new(filters: Vec<&'a Filter>, tables: &'a Tables, only: &[String], database: &'a str) -> Self {
        let chosen = |source: &Source| match source {
            Source::Table(table) => only.iter().any(|name| *name == table.name || *name == table.to_string()),
            Source::Function(_) => false,
        };
        let tables = tables
            .iter()
            .filter(|(source, _)| only.is_empty() || chosen(source))
            .map(|(source, table)| (source, (table, filters.iter().map(|filter| table.field(&filter.key)).collect())));
        Self { tables: tables.collect(), filters, database }
    }

    /// The keys that none of the tables has.
    pub(super) fn unmatched(&self) -> Vec<String> {
        let found = |index: usize| self.tables.values().any(|(_, fields)| fields[index].is_some());
        let missing = self.filters.iter().enumerate().filter(|&(index, _)| !found(index));
        missing.map(|(_, filter)| filter.key.clone()).unique().collect()
    }

    pub(super) fn apply(&self, sql: &str) -> Result<String> {
        let statement = match parse(sql) {
            Ok(statement) => statement,
            Err(error) => return self.as_setting(sql, &error.0),
        };
        let reader = Reader::new(&statement, self.database);
        let mut edits = Edits { splice: Splice::new(sql), bytes: sql.len() };
        for (index, select) in statement.selects.iter().enumerate() {
            let reads = reader.reads(index);
            let owners: Vec<_> = (0..self.filters.len()).map(|filter| self.owner(filter, &reads)).collect();
            let mut conditions = Vec::new();
            for read in &reads {
                let applies = |filter: usize| owners[filter] == Some(&read.source);
                if reader.can_filter_afterwards(select, read) {
                    conditions.extend(self.condition(&read.source, read.qualifier(), applies)?);
                } else if let Some(condition) = self.condition(&read.source, read.qualifier(), applies)? {
                    let (span, filtered) = reader.filtered(select, read, self.tables[&read.source].0, &condition)?;
                    edits.replace(span, filtered)?;
                }
            }
            if conditions.is_empty() {
                continue;
            }
            let (end, conditions) = (select.input.end, conditions.join(" AND "));
            match &select.filter {
                // Only OR, `a ? b : c` and an alias bind more loosely than AND.
                Some(filter) if matches!(filter.expr.function(), Some("or" | "if") | None) => {
                    edits.replace(filter.span.start..filter.span.start, "(".to_owned())?;
                    edits.replace(end..end, format!(") AND {conditions} "))?;
                }
                Some(_) => edits.replace(end..end, format!(" AND {conditions} "))?,
                None => edits.replace(end..end, format!(" WHERE {conditions} "))?,
            }
        }
        Ok(edits.splice.finish())
    }

    /// Among joined tables, a filter belongs to the one that its key names, else to the first that has its column.
    fn owner<'r>(&self, filter: usize, reads: &'r [Read]) -> Option<&'r Source> {
        let having = reads.iter().map(|read| &read.source);
        let mut having = having.filter(|source| self.tables.get(source).is_some_and(|(_, has)| has[filter].is_some()));
        let prefix = self.filters[filter].key.split_once('.').map(|(prefix, _)| prefix);
        let is_named = |source: &&Source| matches!(source, Source::Table(table) if prefix == Some(&table.name));
        having.clone().find(is_named).or_else(|| having.next())
    }

    fn condition(
        &self,
        source: &Source,
        table: Option<&str>,
        applies: impl Fn(usize) -> bool,
    ) -> Result<Option<String>> {
        let Some((_, fields)) = self.tables.get(source) else { return Ok(None) };
        let mut alternatives = vec![Vec::new()];
        for (index, (filter, field)) in self.filters.iter().zip(fields).enumerate() {
            if let (Some(field), Some(all)) = (field.as_ref().filter(|_| applies(index)), alternatives.last_mut()) {
                all.push(filter.predicate(field, table)?);
            }
            if filter.condition.eq_ignore_ascii_case("OR") && index + 1 < fields.len() {
                alternatives.push(Vec::new());
            }
        }
        // An alternative that asks nothing of this table lets every row through.
        if alternatives.iter().any(Vec::is_empty) {
            return Ok(None);
        }
        let any = alternatives.iter().map(|all| all.join(" AND ")).join(" OR ");
        Ok(Some(if alternatives.len() > 1 { format!("({any})") } else { any }))
    }

    /// SQL that is not understood is never rewritten to a rollup, so the server can do the filtering by table name.
    fn as_setting(&self, sql: &str, syntax_error: &str) -> Result<String> {
        let mut entries = Vec::new();
        for source in self.tables.keys() {
            if let (Source::Table(table), Some(condition)) = (source, self.condition(source, None, |_| true)?) {
                entries.push(format!("{}: {}", quote::string(&table.to_string()), quote::string(&condition)));
            }
        }
        if entries.is_empty() {
            return Ok(sql.to_owned());
        }
        let template = Template::new(sql)?;
        let has = |word| template.top_level(template.all()).any(|index| template.pieces[index].is(word));
        if ["UNION", "INTERSECT", "FORMAT"].into_iter().any(has) || sql.contains("additional_table_filters") {
            return Err(Error::input(format!(
                "Ad hoc filters cannot be added, because this query's SQL is not understood. {syntax_error}."
            )));
        }
        let statement = template.text(template.all());
        let statement = statement.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let joiner = if has("SETTINGS") { "," } else { " SETTINGS" };
        Ok(format!("{statement}{joiner} additional_table_filters = {{{}}}", entries.iter().sorted().join(", ")))
    }
}

struct Edits<'a> {
    splice: Splice<'a>,
    bytes: usize,
}

impl Edits<'_> {
    fn replace(&mut self, span: Span, text: String) -> Result<()> {
        self.bytes += text.len();
        self.splice.replace(&span, text);
        check_size(self.bytes)
    }
}

/// One table in one FROM.
struct Read<'a> {
    source: Source,
    written: &'a select::Source,
    first: bool,
}

impl Read<'_> {
    fn qualifier(&self) -> Option<&str> {
        match (&self.written.alias, &self.source) {
            (Some(alias), _) => Some(alias),
            (None, Source::Table(table)) => Some(&table.name),
            (None, Source::Function(_)) => None,
        }
    }
}

struct Reader<'a> {
    statement: &'a Statement<'a>,
    database: &'a str,
    tokens: Vec<Token<'a>>,
    /// Where each name of a WITH clause is defined. Inside its own definition the name still means the table.
    definitions: HashMap<String, Vec<Span>>,
    names: BTreeSet<String>,
}

impl<'a> Reader<'a> {
    fn new(statement: &'a Statement<'a>, database: &'a str) -> Self {
        let tokens = token::tokenize(statement.text).unwrap_or_default();
        let (mut open, mut definitions) = (Vec::new(), Vec::new());
        let recursive = tokens.iter().any(|token| token.is("RECURSIVE"));
        for (index, token) in tokens.iter().enumerate().filter(|_| !recursive) {
            if token.is("(") {
                open.push(index);
            } else if let Some(start) = open.pop_if(|_| token.is(")"))
                && let [.., name, keyword] = &tokens[..start]
                && keyword.is("AS")
            {
                definitions.extend(name.name().map(|name| (name, keyword.start..token.start)));
            }
        }
        let names = Template::new(statement.text).map(|template| names_in(&template)).unwrap_or_default();
        Self { statement, database, tokens, definitions: definitions.into_iter().into_group_map(), names }
    }

    fn reads(&self, index: usize) -> Vec<Read<'a>> {
        let sources = self.statement.selects[index].sources.iter().enumerate();
        let reads = sources.filter_map(|(position, written)| {
            let source = match &written.kind {
                SourceKind::Subquery => return None,
                SourceKind::Function => Source::Function(self.statement.text[written.span.clone()].to_owned()),
                SourceKind::Named { name, .. } => {
                    Source::Table(self.statement.table(index, written, self.database).or_else(|| {
                        let inside = self.definitions.get(name)?.iter().any(|span| span.contains(&written.span.start));
                        inside.then(|| TableName::new(self.database, name))
                    })?)
                }
            };
            Some(Read { source, written, first: position == 0 })
        });
        reads.collect()
    }

    fn tokens_from(&self, start: usize) -> &[Token<'a>] {
        &self.tokens[self.tokens.partition_point(|token| token.start < start)..]
    }

    /// Whether WHERE gives the same rows as filtering the table before it is joined.
    fn can_filter_afterwards(&self, select: &Select, read: &Read) -> bool {
        if !read.first || read.qualifier().is_none() {
            return false;
        }
        let last = select.sources.last().map_or(0, |source| source.span.start);
        let mut joins = self.tokens_from(read.written.span.end).iter().take_while(|token| token.start < last);
        !joins.any(|token| ["RIGHT", "FULL", "ANY", "PASTE"].iter().any(|word| token.is(word)))
    }

    /// A subquery to stand in the table's place, and that place.
    fn filtered(&self, select: &Select, read: &Read, table: &Table, condition: &str) -> Result<(Span, String)> {
        let written = read.written;
        let after = self.tokens_from(written.span.end);
        let mut taken = written.alias.as_ref().map_or(0, |_| if after[0].is("AS") { 2 } else { 1 });
        taken += usize::from(after.get(taken).is_some_and(|token| token.is("FINAL")));
        if after.get(taken).is_some_and(|token| token.is("SAMPLE")) || (read.first && select.prewhere.is_some()) {
            return Err(Error::input("Ad hoc filters cannot be added to this join, which has SAMPLE or PREWHERE."));
        }
        let span = written.span.start..after[..taken].last().map_or(written.span.end, |token| token.span().end);
        // `*` leaves out MATERIALIZED and ALIAS columns, so those that the query uses are named.
        let is_used =
            |name: &&String| self.names.contains(*name) || name.split('.').all(|part| self.names.contains(part));
        let mut columns = table.columns.iter().map(|column| &column.name).filter(is_used).map(|name| print::name(name));
        let mut columns = columns.join(", ");
        if columns.is_empty() || select.items.iter().any(|item| item.expr.op == Op::Star) {
            columns = "*".to_owned();
        }
        let alias = read.qualifier().map(|name| format!(" AS {}", print::name(name))).unwrap_or_default();
        let rows = &self.statement.text[span.clone()];
        Ok((span, format!(" (SELECT {columns} FROM {rows} WHERE {condition}){alias} ")))
    }
}

/// The names after FROM and JOIN, in a SELECT that cannot be parsed. Some may turn out not to be tables.
fn likely_tables(template: &Template, database: &str) -> Vec<TableName> {
    let pieces: Vec<_> = template.pieces.iter().filter(|piece| !piece.is_blank()).collect();
    if pieces.first().is_some_and(|first| ["SHOW", "DESCRIBE", "DESC", "EXISTS"].iter().any(|word| first.is(word))) {
        return Vec::new();
    }
    let name = |index: usize| match pieces.get(index).map(|piece| (piece.kind, piece.text))? {
        (Kind::Word, text) => Some(text.to_owned()),
        (Kind::Quoted('`' | '"'), text) => unquote(text),
        _ => None,
    };
    let tables = pieces.iter().positions(|piece| piece.is("FROM") || piece.is("JOIN")).filter_map(|at| {
        match pieces.get(at + 2).map(|piece| piece.text) {
            Some("(") => None,
            Some(".") => Some(TableName::new(name(at + 1)?, name(at + 3)?)),
            _ => Some(TableName::new(database, name(at + 1)?)),
        }
    });
    tables.unique().collect()
}
