//! The grammar of queries.

use super::cursor::{Cursor, Parsed};
use super::select::{Grouping, Select, Slot, Source, SourceKind, Statement};
use super::token::Kind;
use super::{Expr, Op, Span};

const JOIN_WORDS: &[&str] = &[
    "GLOBAL", "LOCAL", "ANY", "ALL", "ASOF", "SEMI", "ANTI", "INNER", "LEFT", "RIGHT", "FULL", "OUTER", "CROSS",
    "PASTE",
];

pub fn parse(text: &str) -> Parsed<Statement<'_>> {
    let mut cursor = Cursor::new(text)?;
    cursor.query()?;
    if cursor.eat("FORMAT") {
        cursor.identifier()?;
    }
    let settings = cursor.settings()?;
    cursor.selects[0].settings.extend(settings);
    while cursor.eat(";") {}
    cursor.expect_end()?;
    Ok(Statement { text, selects: cursor.selects })
}

impl Cursor<'_> {
    pub(super) fn at_subquery(&self) -> bool {
        self.at("( SELECT") || self.at("( WITH")
    }

    pub(super) fn subquery(&mut self) -> Parsed<Span> {
        let start = self.start();
        self.expect("(")?;
        self.nested(Self::query)?;
        self.expect(")")?;
        Ok(self.since(start))
    }

    fn query(&mut self) -> Parsed<()> {
        let (outer, first) = (self.scope, self.selects.len());
        loop {
            if self.at("(") {
                self.subquery()?;
            } else {
                self.select()?;
            }
            if !self.eat_any(&["UNION", "INTERSECT", "EXCEPT"]) {
                self.scope = outer;
                return Ok(());
            }
            self.eat_any(&["ALL", "DISTINCT"]);
            self.scope = Some(first);
        }
    }

    fn select(&mut self) -> Parsed<()> {
        let index = self.selects.len();
        let mut select = Select { scope: self.scope.replace(index), ..Select::default() };
        self.selects.push(Select::default());
        let start = self.start();
        if self.eat("WITH") {
            select.with_items = self.comma_list(|this| this.with_item(&mut select))?;
            select.with_clause = self.since(start);
        }
        self.expect("SELECT")?;
        if self.eat("DISTINCT ON (") {
            select.compares_rows = true;
            select.order_keys = self.comma_list(Self::slot)?;
            self.expect(")")?;
        } else {
            select.distinct = self.eat("DISTINCT");
        }
        if self.peek_kind(1) == Some(Kind::Number) && self.eat("TOP") {
            select.compares_rows = true;
            self.next()?;
        }
        loop {
            select.items.push(self.item()?);
            let start = self.start();
            let has_comma = self.eat(",");
            if !has_comma || self.at("FROM") {
                select.trailing_comma = has_comma.then(|| self.since(start));
                break;
            }
        }
        let start = if self.at("FROM") { self.start() } else { self.end() };
        if self.eat("FROM") {
            self.sources(&mut select)?;
        }
        select.prewhere = self.clause("PREWHERE")?;
        select.filter = self.clause("WHERE")?;
        select.input = self.since(start);
        self.grouping(&mut select)?;
        self.presentation(&mut select)?;
        select.settings = self.settings()?;
        self.selects[index] = select;
        Ok(())
    }

    fn slot(&mut self) -> Parsed<Slot> {
        let start = self.start();
        let expr = self.aliased_expr()?;
        Ok(Slot { span: self.since(start), expr })
    }

    fn clause(&mut self, keyword: &str) -> Parsed<Option<Slot>> {
        self.eat(keyword).then(|| self.slot()).transpose()
    }

    fn with_item(&mut self, select: &mut Select) -> Parsed<(String, Span)> {
        let start = self.start();
        let name = if self.peek_is(1, "AS") && self.peek_is(2, "(") {
            let name = self.identifier()?;
            self.next()?;
            self.subquery()?;
            select.with_queries.push(name.clone());
            name
        } else {
            let expr = self.expr()?;
            self.expect("AS")?;
            let name = self.identifier()?;
            select.with_aliases.push((name.clone(), expr));
            name
        };
        Ok((name, self.since(start)))
    }

    fn item(&mut self) -> Parsed<Slot> {
        let start = self.start();
        let mut expr = self.expr()?;
        while (expr.op == Op::Star || expr.function() == Some("COLUMNS"))
            && self.at_any(&["EXCEPT", "REPLACE", "APPLY"])
            && !self.peek_is(1, "SELECT")
        {
            self.next()?;
            self.skip()?;
            expr = Expr::leaf(Op::Star);
        }
        if let Some(alias) = self.alias()? {
            expr = Expr { op: Op::Alias(alias), args: vec![expr] };
        }
        Ok(Slot { span: self.since(start), expr })
    }

    fn sources(&mut self, select: &mut Select) -> Parsed<()> {
        select.sources.push(self.source()?);
        loop {
            let mut qualified = false;
            while self.eat_any(JOIN_WORDS) {
                qualified = true;
            }
            if self.eat("ARRAY JOIN") {
                select.array_join = true;
                self.comma_list(Self::item)?;
            } else if self.eat_any(&["JOIN", ","]) {
                select.sources.push(self.source()?);
                if self.eat("ON") {
                    self.expr()?;
                } else if self.eat("USING") {
                    self.comma_list(Self::expr)?;
                }
            } else {
                return if qualified { Err(self.unexpected()) } else { Ok(()) };
            }
        }
    }

    fn source(&mut self) -> Parsed<Source> {
        let start = self.start();
        let kind = if self.at("(") {
            self.subquery()?;
            SourceKind::Subquery
        } else if self.peek_is(1, "(") {
            self.identifier()?;
            self.skip()?;
            SourceKind::Function
        } else {
            let (database, name) = self.qualified_name()?;
            SourceKind::Named { database, name }
        };
        let span = self.since(start);
        let alias = self.alias()?;
        let mut modified = self.eat("FINAL");
        if self.clause("SAMPLE")?.is_some() {
            modified = true;
            self.clause("OFFSET")?;
        }
        Ok(Source { kind, span, alias, modified })
    }

    pub(super) fn qualified_name(&mut self) -> Parsed<(Option<String>, String)> {
        let first = self.identifier()?;
        Ok(if self.eat(".") { (Some(first), self.identifier()?) } else { (None, first) })
    }

    fn grouping(&mut self, select: &mut Select) -> Parsed<()> {
        if self.eat("GROUP BY") {
            select.grouping = if self.eat("ALL") {
                Grouping::All
            } else if self.eat("GROUPING SETS") {
                self.skip()?;
                Grouping::Sets
            } else if self.eat_any(&["ROLLUP (", "CUBE ("]) {
                select.subtotals = true;
                let keys = self.comma_list(Self::slot)?;
                self.expect(")")?;
                Grouping::Keys(keys)
            } else {
                Grouping::Keys(self.comma_list(Self::slot)?)
            };
        }
        while self.eat_any(&["WITH ROLLUP", "WITH CUBE", "WITH TOTALS"]) {
            select.subtotals = true;
        }
        select.after_grouping.extend(self.clause("HAVING")?);
        if self.eat("WINDOW") {
            let windows = self.comma_list(|this| {
                this.identifier()?;
                this.expect("AS")?;
                this.window_definition()
            })?;
            select.after_grouping.extend(windows.into_iter().flatten());
        }
        select.after_grouping.extend(self.clause("QUALIFY")?);
        Ok(())
    }

    /// ORDER BY and the limits.
    fn presentation(&mut self, select: &mut Select) -> Parsed<()> {
        if self.eat("ORDER BY ALL") {
            self.direction()?;
        } else if self.eat("ORDER BY") {
            for (key, fills) in self.comma_list(Self::order_key)? {
                select.order_keys.push(key);
                select.compares_rows |= fills;
            }
            if self.eat("INTERPOLATE") && self.at("(") {
                self.skip()?;
            }
        }
        let mut plain = self.at("LIMIT");
        while self.eat_any(&["LIMIT", "OFFSET", "FETCH FIRST", "FETCH NEXT"]) {
            let start = self.start();
            let counts = self.comma_list(Self::expr)?;
            let span = self.since(start);
            self.clause("OFFSET")?;
            while self.eat_any(&["ROW", "ROWS", "ONLY", "WITH TIES"]) {}
            if self.eat("BY") {
                select.order_keys.extend(self.comma_list(Self::slot)?);
            }
            plain &= self.end() == span.end && matches!(&counts[..], [count] if count.as_integer() > Some(0));
            select.compares_rows |= !plain;
            select.limit = std::mem::take(&mut plain).then_some(span);
        }
        Ok(())
    }

    fn direction(&mut self) -> Parsed<()> {
        self.eat_any(&["ASC", "DESC", "ASCENDING", "DESCENDING"]);
        self.eat_any(&["NULLS FIRST", "NULLS LAST"]);
        if self.eat("COLLATE") {
            self.next()?;
        }
        Ok(())
    }

    /// The key, and whether it has WITH FILL.
    fn order_key(&mut self) -> Parsed<(Slot, bool)> {
        let key = self.slot()?;
        self.direction()?;
        let fills = self.eat("WITH FILL");
        while fills && self.eat_any(&["FROM", "TO", "STEP", "STALENESS"]) {
            self.expr()?;
        }
        Ok((key, fills))
    }

    /// The keys of `(base PARTITION BY .. ORDER BY .. frame)`.
    pub(super) fn window_definition(&mut self) -> Parsed<Vec<Slot>> {
        self.expect("(")?;
        let mut keys = Vec::new();
        while !self.eat(")") {
            if self.eat_any(&["PARTITION BY", "ORDER BY"]) {
                keys.extend(self.comma_list(Self::order_key)?.into_iter().map(|(key, _)| key));
            } else {
                self.skip()?;
            }
        }
        Ok(keys)
    }

    fn settings(&mut self) -> Parsed<Vec<(String, Expr)>> {
        if !self.eat("SETTINGS") {
            return Ok(Vec::new());
        }
        self.comma_list(|this| {
            let name = this.identifier()?;
            this.expect("=")?;
            if this.at("{") {
                while !this.next()?.is("}") {}
                return Ok((name, Expr::call("map", [])));
            }
            Ok((name, this.expr()?))
        })
    }
}
