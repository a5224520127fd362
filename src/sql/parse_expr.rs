//! The grammar of expressions.

use super::cursor::{Cursor, MAX_DEPTH, Parsed, too_deep};
use super::token::{Kind, unquote};
use super::{Expr, Op};

pub fn parse_expr(text: &str) -> Parsed<Expr> {
    let mut cursor = Cursor::new(text)?;
    let expr = cursor.aliased_expr()?;
    cursor.expect_end()?;
    Ok(expr)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Any,
    Ternary,
    Or,
    And,
    Not,
    Comparison,
    Concat,
    Sum,
    Product,
    Negation,
}

/// Each operator's spelling, function and level. The first spelling of a function is the one that is printed.
const INFIX: &[(&str, &str, Level)] = &[
    ("AND", "and", Level::And),
    ("OR", "or", Level::Or),
    ("=", "equals", Level::Comparison),
    ("==", "equals", Level::Comparison),
    ("!=", "notEquals", Level::Comparison),
    ("<>", "notEquals", Level::Comparison),
    ("<", "less", Level::Comparison),
    ("<=", "lessOrEquals", Level::Comparison),
    (">", "greater", Level::Comparison),
    (">=", "greaterOrEquals", Level::Comparison),
    ("IN", "in", Level::Comparison),
    ("NOT IN", "notIn", Level::Comparison),
    ("GLOBAL IN", "globalIn", Level::Comparison),
    ("GLOBAL NOT IN", "globalNotIn", Level::Comparison),
    ("LIKE", "like", Level::Comparison),
    ("NOT LIKE", "notLike", Level::Comparison),
    ("ILIKE", "ilike", Level::Comparison),
    ("NOT ILIKE", "notILike", Level::Comparison),
    ("+", "plus", Level::Sum),
    ("-", "minus", Level::Sum),
    ("*", "multiply", Level::Product),
    ("/", "divide", Level::Product),
    ("%", "modulo", Level::Product),
];

/// Operators that are read, but printed as calls.
const OTHER_INFIX: &[(&str, &str, Level)] = &[
    ("||", "concat", Level::Concat),
    ("MOD", "modulo", Level::Product),
    ("DIV", "intDiv", Level::Product),
    ("REGEXP", "match", Level::Comparison),
    ("<=>", "isNotDistinctFrom", Level::Comparison),
    ("IS NOT DISTINCT FROM", "isNotDistinctFrom", Level::Comparison),
    ("IS NULL", "isNull", Level::Comparison),
    ("IS NOT NULL", "isNotNull", Level::Comparison),
    ("BETWEEN", "between", Level::Comparison),
    ("NOT BETWEEN", "notBetween", Level::Comparison),
    ("?", "if", Level::Ternary),
];

pub(super) fn operator_of(function: &str) -> Option<&'static str> {
    INFIX.iter().find(|(_, name, _)| *name == function).map(|(spelling, ..)| *spelling)
}

/// Words that end an expression, and so are never an alias without AS.
const CLAUSE_WORDS: &str = "ALL AND ANTI ANY ARRAY AS ASC ASCENDING ASOF BETWEEN BY COLLATE CROSS DESC DESCENDING ELSE \
    END EXCEPT FETCH FINAL FORMAT FROM FULL GLOBAL GROUP HAVING ILIKE IN INNER INTERPOLATE INTERSECT INTO IS JOIN LEFT \
    LIKE LIMIT LOCAL NOT NULLS OFFSET ON ONLY OR ORDER PASTE PREWHERE QUALIFY RIGHT SAMPLE SELECT SEMI SETTINGS THEN \
    UNION USING WHEN WHERE WINDOW WITH";

const TIME_UNITS: [&str; 11] =
    ["Nanosecond", "Microsecond", "Millisecond", "Second", "Minute", "Hour", "Day", "Week", "Month", "Quarter", "Year"];

/// `Hour` for `hour`, `HOURS` and the like.
pub fn time_unit(word: &str) -> Option<&'static str> {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    TIME_UNITS.into_iter().find(|unit| unit.eq_ignore_ascii_case(singular))
}

impl Cursor<'_> {
    pub(super) fn expr(&mut self) -> Parsed<Expr> {
        self.expr_above(Level::Any)
    }

    pub(super) fn aliased_expr(&mut self) -> Parsed<Expr> {
        let expr = self.expr()?;
        Ok(if self.eat("AS") { Expr { op: Op::Alias(self.identifier()?), args: vec![expr] } } else { expr })
    }

    /// An alias, with or without AS.
    pub(super) fn alias(&mut self) -> Parsed<Option<String>> {
        let bare = match self.peek(0) {
            Some(token) if token.kind == Kind::Word => !CLAUSE_WORDS.split(' ').any(|word| token.is(word)),
            token => token.is_some_and(|token| token.kind == Kind::QuotedName),
        };
        if bare || self.eat("AS") { self.identifier().map(Some) } else { Ok(None) }
    }

    fn infix(&self) -> Option<(&'static str, &'static str, Level)> {
        let next = self.peek(0).filter(|token| !token.is(",") && !token.is(")"))?;
        let first = next.text.as_bytes().first()?.to_ascii_uppercase();
        let mut operators = INFIX.iter().chain(OTHER_INFIX);
        operators.find(|(spelling, ..)| spelling.as_bytes()[0] == first && self.at(spelling)).copied()
    }

    fn expr_above(&mut self, floor: Level) -> Parsed<Expr> {
        self.nested(|this| {
            let mut left = this.prefixed()?;
            let mut previous = ("", Level::Any);
            while let Some((spelling, function, level)) = this.infix().filter(|(.., level)| *level > floor) {
                // ClickHouse binds chains of these in ways of its own.
                if level == previous.1 && matches!(level, Level::Comparison | Level::Ternary) {
                    return Err(this.unexpected());
                }
                this.expect(spelling)?;
                if function == previous.0 && matches!(level, Level::And | Level::Or | Level::Concat) {
                    left.args.push(this.expr_above(level)?);
                    continue;
                }
                left = this.operation(left, function, level)?;
                if left.height() > MAX_DEPTH {
                    return Err(too_deep());
                }
                previous = (function, level);
            }
            Ok(left)
        })
    }

    fn operation(&mut self, left: Expr, function: &str, level: Level) -> Parsed<Expr> {
        if matches!(function, "isNull" | "isNotNull") {
            return Ok(left.apply(function));
        }
        let right = self.expr_above(level)?;
        let (join, lower, upper) = match function {
            "between" => ("and", "greaterOrEquals", "lessOrEquals"),
            "notBetween" => ("or", "less", "greater"),
            "if" => {
                self.expect(":")?;
                return Ok(Expr::call("if", [left, right, self.expr_above(level)?]));
            }
            _ => return Ok(left.with(function, right)),
        };
        // The operand is copied, so nesting would double the tree at each level.
        if left.height() > 8 {
            return Err(too_deep());
        }
        self.expect("AND")?;
        Ok(left.clone().with(lower, right).with(join, left.with(upper, self.expr_above(level)?)))
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        if self.eat("NOT") {
            if !self.at("(") {
                return Ok(self.expr_above(Level::Not)?.apply("not"));
            }
            // `NOT (a) = b` is a call in older versions and an operator in newer ones.
            let operand = self.primary()?;
            let ambiguous =
                self.infix().is_some_and(|(.., level)| level > Level::Not) || self.at_any(&["[", ".", "::"]);
            return if ambiguous { Err(self.unexpected()) } else { Ok(operand.apply("not")) };
        }
        if self.at("-") && self.peek_kind(1) != Some(Kind::Number) {
            self.next()?;
            return Ok(self.expr_above(Level::Negation)?.apply("negate"));
        }
        let start = self.start();
        let mut expr = self.primary()?;
        for _ in 0..MAX_DEPTH {
            if self.eat("[") {
                expr = expr.with("arrayElement", self.expr()?);
                self.expect("]")?;
            } else if self.at(".") && self.peek_kind(1) == Some(Kind::Number) {
                self.next()?;
                expr = expr.with("tupleElement", self.number("")?);
            } else if self.at("::") {
                // `::` reads a literal from its text, which keeps a decimal's digits.
                let text = &self.text[self.since(start)];
                let literal = text.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '.');
                if matches!(expr.function(), Some("array" | "tuple")) {
                    return Err(self.unexpected());
                }
                self.next()?;
                let operand = if literal && expr.as_literal().is_some() { Expr::string(text) } else { expr };
                expr = operand.cast(self.type_text()?);
            } else {
                return Ok(expr);
            }
            if expr.height() > MAX_DEPTH {
                break;
            }
        }
        Err(too_deep())
    }

    pub(super) fn type_text(&mut self) -> Parsed<&str> {
        let start = self.start();
        self.identifier()?;
        if self.at("(") {
            self.skip()?;
        }
        Ok(&self.text[self.since(start)])
    }

    fn primary(&mut self) -> Parsed<Expr> {
        if let Some(parameters) = self.lambda_parameters()? {
            return Ok(Expr { op: Op::Lambda(parameters), args: vec![self.expr()?] });
        }
        match self.peek_kind(0) {
            Some(Kind::Number) => self.number(""),
            Some(Kind::String) => {
                let text = self.next()?.text;
                Ok(unquote(text).map_or_else(|| Expr::literal(text), |value| Expr::string(&value)))
            }
            Some(Kind::Word | Kind::QuotedName) => self.named(),
            _ if self.eat("-") => self.number("-"),
            _ if self.eat("*") => Ok(Expr::leaf(Op::Star)),
            _ if self.eat("[") => Ok(Expr::call("array", self.list_until("]")?)),
            _ if self.at_subquery() => Ok(Expr::leaf(Op::Subquery(self.subquery()?))),
            _ if self.eat("(") => {
                let mut items = self.list_until(")")?;
                Ok(if items.len() == 1 { items.remove(0) } else { Expr::call("tuple", items) })
            }
            _ => Err(self.unexpected()),
        }
    }

    fn number(&mut self, sign: &str) -> Parsed<Expr> {
        let error = self.unexpected();
        let text = format!("{sign}{}", self.next()?.text.replace('_', ""));
        if self.start() == self.end() && self.peek_kind(0) == Some(Kind::Word) {
            return Err(error);
        }
        match (text.parse::<i128>(), text.parse::<f64>()) {
            (Ok(_), _) => Ok(Expr::literal(text)),
            (_, Ok(float)) if text.contains(['.', 'e', 'E']) => Ok(Expr::literal(format!("{float:?}"))),
            (_, Ok(_)) => Ok(Expr::literal(text)),
            _ => Err(error),
        }
    }

    fn lambda_parameters(&mut self) -> Parsed<Option<Vec<String>>> {
        let is_name = |ahead| matches!(self.peek_kind(ahead), Some(Kind::Word | Kind::QuotedName));
        let mut last = 1;
        while self.at("(") && is_name(last) && self.peek_is(last + 1, ",") {
            last += 2;
        }
        let listed = self.at("(") && is_name(last) && self.peek_is(last + 1, ")") && self.peek_is(last + 2, "->");
        if !(listed || is_name(0) && self.peek_is(1, "->")) {
            return Ok(None);
        }
        let parameters = if self.eat("(") { self.comma_list(Self::identifier)? } else { vec![self.identifier()?] };
        self.expect(if listed { ") ->" } else { "->" })?;
        Ok(Some(parameters))
    }

    fn list_until(&mut self, close: &str) -> Parsed<Vec<Expr>> {
        let items = if self.at(close) { Vec::new() } else { self.comma_list(Self::aliased_expr)? };
        self.expect(close)?;
        Ok(items)
    }

    fn named(&mut self) -> Parsed<Expr> {
        for constant in ["NULL", "true", "false", "nan", "inf"] {
            if self.eat(constant) {
                return Ok(Expr::literal(constant));
            }
        }
        if self.eat("CASE") {
            return self.case();
        }
        if self.at("INTERVAL") && self.starts_interval() {
            self.next()?;
            return self.interval();
        }
        for (keyword, function) in [("DATE", "toDate"), ("TIMESTAMP", "toDateTime")] {
            if self.peek_kind(1) == Some(Kind::String) && self.eat(keyword) {
                return Ok(self.primary()?.apply(function));
            }
        }
        if self.at_any(&["SELECT", "FROM", "WHERE"]) {
            return Err(self.unexpected());
        }
        let mut parts = vec![self.identifier()?];
        if self.at("(") {
            return self.call(parts.remove(0));
        }
        while self.at(".") && self.peek_kind(1) != Some(Kind::Number) {
            self.next()?;
            if self.eat("*") {
                return Ok(Expr::leaf(Op::Star));
            }
            parts.push(self.identifier()?);
        }
        Ok(Expr::leaf(Op::Name(parts)))
    }

    /// `interval` is also a common name for a column.
    fn starts_interval(&self) -> bool {
        self.peek(1).is_some_and(|next| match next.kind {
            Kind::Number | Kind::String => true,
            Kind::Symbol => next.is("(") || next.is("-") && self.peek(3).is_some_and(|t| time_unit(t.text).is_some()),
            _ => !CLAUSE_WORDS.split(' ').any(|word| next.is(word)),
        })
    }

    fn interval(&mut self) -> Parsed<Expr> {
        let amount = self.expr_above(Level::Comparison)?;
        if let Some(unit) = self.peek(0).and_then(|token| time_unit(token.text)) {
            self.next()?;
            return Ok(amount.apply(&format!("toInterval{unit}")));
        }
        let text = amount.as_string().unwrap_or_default();
        let (amount, unit) = text.trim().split_once(' ').unwrap_or_default();
        match (amount.parse::<i64>(), time_unit(unit)) {
            (Ok(amount), Some(unit)) => Ok(Expr::literal(amount).apply(&format!("toInterval{unit}"))),
            _ => Err(self.unexpected()),
        }
    }

    fn case(&mut self) -> Parsed<Expr> {
        let function = if self.at("WHEN") { "multiIf" } else { "caseWithExpression" };
        let mut args = if self.at("WHEN") { Vec::new() } else { vec![self.expr()?] };
        while self.eat("WHEN") {
            args.push(self.expr()?);
            self.expect("THEN")?;
            args.push(self.expr()?);
        }
        args.push(if self.eat("ELSE") { self.expr()? } else { Expr::literal("NULL") });
        self.expect("END")?;
        Ok(Expr::call(function, args))
    }

    fn call(&mut self, mut name: String) -> Parsed<Expr> {
        // A function's name is printed bare, where it must not read as anything else.
        let keywords = ["SELECT", "WITH", "FROM", "WHERE", "DISTINCT", "CASE"];
        if !super::print::is_word(&name) || keywords.iter().any(|word| name.eq_ignore_ascii_case(word)) {
            return Err(self.unexpected());
        }
        if self.at("( SELECT") || self.at("( WITH") {
            return Ok(Expr::leaf(Op::Subquery(self.subquery()?)).apply(&name));
        }
        self.expect("(")?;
        if let Some(special) = self.special_call(&name)? {
            self.expect(")")?;
            return Ok(special);
        }
        let mut distinct = self.eat("DISTINCT");
        let (mut params, mut args) = (Vec::new(), self.list_until(")")?);
        if self.eat("(") {
            distinct = self.eat("DISTINCT");
            params = std::mem::replace(&mut args, self.list_until(")")?);
        }
        if distinct {
            name.push_str("Distinct");
        }
        if self.eat("FILTER ( WHERE") {
            name.push_str("If");
            args.retain(|arg| arg.op != Op::Star);
            args.push(self.expr()?);
            self.expect(")")?;
        }
        let call = Expr::parametric(name, params, args);
        if self.at("OVER") { self.window(call) } else { Ok(call) }
    }

    /// Calls with keywords between their arguments.
    fn special_call(&mut self, name: &str) -> Parsed<Option<Expr>> {
        if name.eq_ignore_ascii_case("CAST") {
            let value = self.expr()?;
            if self.eat("AS") {
                return Ok(Some(value.cast(self.type_text()?)));
            }
            self.expect(",")?;
            return Ok(Some(value.with("CAST", self.expr()?)));
        }
        if name.eq_ignore_ascii_case("EXTRACT") && self.peek_is(1, "FROM") {
            let function = match time_unit(self.next()?.text) {
                Some("Day") => "toDayOfMonth".to_owned(),
                Some(unit @ ("Second" | "Minute" | "Hour" | "Month" | "Quarter" | "Year")) => format!("to{unit}"),
                _ => return Err(self.unexpected()),
            };
            self.next()?;
            return Ok(Some(self.expr()?.apply(&function)));
        }
        Ok(None)
    }

    fn window(&mut self, function: Expr) -> Parsed<Expr> {
        let mut from = self.start();
        self.expect("OVER")?;
        let slots = if self.at("(") { self.window_definition()? } else { self.identifier().map(|_| Vec::new())? };
        let (mut pieces, mut args) = (Vec::new(), vec![function]);
        for slot in slots {
            pieces.push(self.text[from..slot.span.start].trim_start().to_owned());
            from = slot.span.end;
            args.push(slot.expr);
        }
        pieces.push(self.text[self.since(from)].trim_start().to_owned());
        Ok(Expr { op: Op::Window(pieces), args })
    }
}
