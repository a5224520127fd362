//! `CREATE TABLE` and `CREATE MATERIALIZED VIEW`, as `system.tables` shows them.

use super::cursor::{Cursor, Parsed};
use super::types::Type;
use super::{Expr, TableName};

#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    pub name: TableName,
    pub columns: Vec<Column>,
    /// The engine's name and arguments. A view has the name `MaterializedView`.
    pub engine: String,
    pub engine_args: Vec<Expr>,
    pub partition_key: Vec<Expr>,
    pub sorting_key: Vec<Expr>,
    /// The TTL rules that remove or change rows.
    pub expiry: Vec<Expiry>,
    pub view: Option<View>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub data_type: Type,
    /// Its DEFAULT, MATERIALIZED or ALIAS expression.
    pub default: Option<Expr>,
    /// It is an ALIAS: nothing is stored.
    pub alias: bool,
    /// An INSERT without a list of columns fills it.
    pub ordinary: bool,
    /// It has a TTL of its own.
    pub expires: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Expiry {
    pub at: Expr,
    /// It deletes every row whose time has come, rather than some, or grouping them.
    pub whole: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct View {
    /// `None` for a view with an inner table.
    pub target: Option<TableName>,
    pub refreshable: bool,
    pub select: String,
}

impl Definition {
    pub fn parse(text: &str, default_database: &str) -> Parsed<Self> {
        let mut cursor = Cursor::new(text)?;
        cursor.expect("CREATE")?;
        let is_view = cursor.eat("MATERIALIZED VIEW");
        if !is_view {
            cursor.expect("TABLE")?;
        }
        cursor.eat("IF NOT EXISTS");
        let name = cursor.table_name(default_database)?;
        let mut table = Self::opaque(name, "MaterializedView");
        if is_view {
            table.view = Some(cursor.view(&table.name.database)?);
            return Ok(table);
        }
        if cursor.eat("(") {
            table.columns = cursor.comma_list(Cursor::column)?.into_iter().flatten().collect();
            cursor.expect(")")?;
        }
        cursor.storage(&mut table)?;
        Ok(table)
    }

    /// A table of which only the name and the engine are known.
    pub fn opaque(name: TableName, engine: &str) -> Self {
        Self {
            name,
            columns: Vec::new(),
            engine: engine.to_owned(),
            engine_args: Vec::new(),
            partition_key: Vec::new(),
            sorting_key: Vec::new(),
            expiry: Vec::new(),
            view: None,
        }
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The engine without `Replicated` or `Shared`, which do not change how rows merge.
    pub fn merging(&self) -> &str {
        self.engine.trim_start_matches("Replicated").trim_start_matches("Shared")
    }

    pub fn is_replicated(&self) -> bool {
        self.merging().len() < self.engine.len()
    }
}

impl Cursor<'_> {
    fn table_name(&mut self, default_database: &str) -> Parsed<TableName> {
        let (database, name) = self.qualified_name()?;
        Ok(TableName::new(database.as_deref().unwrap_or(default_database), name))
    }

    fn view(&mut self, database: &str) -> Parsed<View> {
        let mut view = View { target: None, refreshable: false, select: String::new() };
        let mut past_target = false;
        while !(self.at("AS SELECT") || self.at("AS WITH") || self.at("AS (")) {
            past_target |= self.at_any(&["ENGINE", "(", "TO INNER"]);
            if !past_target && self.eat("TO") {
                view.target = Some(self.table_name(database)?);
            } else {
                view.refreshable |= !past_target && self.at("REFRESH");
                self.skip()?;
            }
        }
        self.next()?;
        view.select = self.text[self.start()..].to_owned();
        Ok(view)
    }

    /// An entry of the column list, which is `None` for an index, projection or constraint.
    fn column(&mut self) -> Parsed<Option<Column>> {
        let mut column = None;
        if !self.at_any(&["INDEX", "PROJECTION", "CONSTRAINT", "PRIMARY KEY"]) {
            let name = self.identifier()?;
            let data_type = Type::parse(self.type_text()?);
            let (alias, ordinary) = (self.at("ALIAS"), !self.at_any(&["ALIAS", "MATERIALIZED", "EPHEMERAL"]));
            let default =
                self.eat_any(&["DEFAULT", "MATERIALIZED", "ALIAS"]).then(|| self.lenient_expr()).transpose()?;
            column = Some(Column { name, data_type, default, alias, ordinary, expires: false });
        }
        while !self.at_any(&[",", ")"]) {
            if let Some(column) = &mut column {
                column.expires |= self.at("TTL");
            }
            self.skip()?;
        }
        Ok(column)
    }

    /// An expression that is not understood must not hide the rest of a table. It becomes a call of no known function.
    fn lenient_expr(&mut self) -> Parsed<Expr> {
        let start = self.start();
        while self.peek(0).is_some() && !self.at_any(&[",", ")", "COMMENT", "CODEC", "STATISTICS", "TTL", "SETTINGS"]) {
            if self.eat("[") {
                self.skip_brackets()?;
            } else {
                self.skip()?;
            }
        }
        Ok(super::parse_expr(&self.text[self.since(start)]).unwrap_or_else(|_| Expr::leaf(super::Op::Star)))
    }

    fn skip_brackets(&mut self) -> Parsed<()> {
        let mut open = 1;
        while open > 0 {
            let token = self.next()?;
            open += i32::from(token.is("[")) - i32::from(token.is("]"));
        }
        Ok(())
    }

    fn storage(&mut self, table: &mut Definition) -> Parsed<()> {
        while self.peek(0).is_some() && !self.at_any(&["SETTINGS", "COMMENT"]) {
            if self.eat("ENGINE =") {
                table.engine = self.identifier()?;
                if self.at("(") {
                    table.engine_args = self.key()?;
                }
            } else if self.eat("PARTITION BY") {
                table.partition_key = self.key()?;
            } else if self.eat_any(&["ORDER BY", "PRIMARY KEY"]) {
                let key = self.key()?;
                if key.len() > table.sorting_key.len() {
                    table.sorting_key = key;
                }
            } else if self.eat("TTL") {
                table.expiry = self.comma_list(Self::expiry)?.into_iter().flatten().collect();
            } else {
                self.skip()?;
            }
        }
        Ok(())
    }

    fn key(&mut self) -> Parsed<Vec<Expr>> {
        let listed = self.eat_any(&["tuple (", "("]);
        if !listed {
            return Ok(vec![self.expr()?]);
        }
        let mut key = Vec::new();
        while !self.eat(")") {
            key.push(self.expr()?);
            self.eat_any(&["ASC", "DESC"]);
            self.eat(",");
        }
        Ok(key)
    }

    /// A TTL rule, which is `None` if it only moves or recompresses.
    fn expiry(&mut self) -> Parsed<Option<Expiry>> {
        let at = self.expr()?;
        if self.eat_any(&["TO DISK", "TO VOLUME", "RECOMPRESS CODEC"]) {
            self.eat("IF EXISTS");
            self.skip()?;
            return Ok(None);
        }
        self.eat("DELETE");
        let whole = !self.at_any(&["WHERE", "GROUP BY"]);
        while self.eat_any(&["WHERE", "GROUP BY", "SET"]) {
            self.comma_list(Self::expr)?;
        }
        Ok(Some(Expiry { at, whole }))
    }
}
