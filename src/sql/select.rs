//! What the parser keeps of a query: each SELECT, with the place of each of its parts in the text.

use super::{Expr, Span, TableName};

#[derive(Debug, Clone)]
pub struct Statement<'a> {
    pub text: &'a str,
    /// Every SELECT at any depth, in the order in which they start: each comes before those inside it.
    pub selects: Vec<Select>,
}

/// An expression and where it stands.
#[derive(Debug, Clone)]
pub struct Slot {
    pub span: Span,
    pub expr: Expr,
}

#[derive(Debug, Clone, Default)]
pub struct Select {
    /// The SELECT whose WITH clause this one sees: the one around it, or the first arm of its UNION.
    pub scope: Option<usize>,
    pub with_queries: Vec<String>,
    pub with_aliases: Vec<(String, Expr)>,
    /// The WITH clause, and each of its items with its name.
    pub with_clause: Span,
    pub with_items: Vec<(String, Span)>,
    pub distinct: bool,
    /// The select list. An item's span and expression include its alias.
    pub items: Vec<Slot>,
    pub trailing_comma: Option<Span>,
    /// What FROM reads: one source, or each side of its joins.
    pub sources: Vec<Source>,
    pub array_join: bool,
    pub prewhere: Option<Slot>,
    /// The condition of WHERE.
    pub filter: Option<Slot>,
    /// From FROM to the end of WHERE. Where there is no WHERE, one can be put at its end.
    pub input: Span,
    pub grouping: Grouping,
    /// WITH TOTALS, ROLLUP or CUBE.
    pub subtotals: bool,
    /// The keys of ORDER BY, LIMIT BY and DISTINCT ON, where a number is a position in the select list.
    pub order_keys: Vec<Slot>,
    /// Every other expression that is evaluated after grouping: HAVING, QUALIFY and the named windows.
    pub after_grouping: Vec<Slot>,
    /// The number after a plain LIMIT.
    pub limit: Option<Span>,
    /// Apart from that, it chooses or adds rows by the others: DISTINCT ON, TOP, WITH FILL, OFFSET and their like.
    pub compares_rows: bool,
    pub settings: Vec<(String, Expr)>,
}

#[derive(Debug, Clone, Default)]
pub enum Grouping {
    #[default]
    None,
    Keys(Vec<Slot>),
    All,
    Sets,
}

#[derive(Debug, Clone)]
pub struct Source {
    pub kind: SourceKind,
    /// The name, call or subquery, without its alias.
    pub span: Span,
    pub alias: Option<String>,
    /// It is read with FINAL or SAMPLE.
    pub modified: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SourceKind {
    Named { database: Option<String>, name: String },
    Function,
    Subquery,
}

impl Select {
    /// Every expression that is kept, in any clause.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let slots = self.items.iter().chain(&self.prewhere).chain(&self.filter).chain(self.group_keys());
        let slots = slots.chain(&self.order_keys).chain(&self.after_grouping);
        slots.map(|slot| &slot.expr).chain(self.with_aliases.iter().map(|(_, expr)| expr))
    }

    pub fn group_keys(&self) -> &[Slot] {
        if let Grouping::Keys(keys) = &self.grouping { keys } else { &[] }
    }
}

impl Statement<'_> {
    /// The SELECT at `index`, then each one whose WITH clause it sees.
    pub fn scopes(&self, index: usize) -> impl Iterator<Item = &Select> {
        std::iter::successors(self.selects.get(index), |select| select.scope.map(|outer| &self.selects[outer]))
    }

    /// The table that a source of the SELECT at `index` names, unless that is a name from a WITH clause.
    pub fn table(&self, index: usize, source: &Source, default_database: &str) -> Option<TableName> {
        let SourceKind::Named { database, name } = &source.kind else { return None };
        if database.is_none() && self.scopes(index).any(|select| select.with_queries.contains(name)) {
            return None;
        }
        Some(TableName::new(database.as_deref().unwrap_or(default_database), name))
    }

    /// Every table that is named after FROM or JOIN, once.
    pub fn tables(&self, default_database: &str) -> Vec<TableName> {
        let sources =
            self.selects.iter().enumerate().flat_map(|(i, select)| select.sources.iter().map(move |s| (i, s)));
        let tables = sources.filter_map(|(index, source)| self.table(index, source, default_database));
        itertools::Itertools::unique(tables).collect()
    }
}
