//! A position in the tokens, shared by the grammars of expressions, queries, types and DDL.

use super::Span;
use super::select::Select;
use super::token::{Kind, Token, tokenize};

/// The deepest nesting of expressions and subqueries that is read.
pub const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(pub String);

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    tokens: Vec<Token<'a>>,
    at: usize,
    depth: usize,
    /// Every SELECT met so far, in the order in which they start.
    pub(super) selects: Vec<Select>,
    /// The SELECT whose WITH clause is in sight.
    pub(super) scope: Option<usize>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Parsed<Self> {
        Ok(Self { text, tokens: tokenize(text)?, at: 0, depth: 0, selects: Vec::new(), scope: None })
    }

    pub(super) fn peek(&self, ahead: usize) -> Option<Token<'a>> {
        self.tokens.get(self.at + ahead).copied()
    }

    pub(super) fn peek_is(&self, ahead: usize, text: &str) -> bool {
        self.peek(ahead).is_some_and(|token| token.is(text))
    }

    pub(super) fn peek_kind(&self, ahead: usize) -> Option<Kind> {
        self.peek(ahead).map(|token| token.kind)
    }

    pub(super) fn next(&mut self) -> Parsed<Token<'a>> {
        let token = self.peek(0).ok_or_else(|| self.unexpected())?;
        self.at += 1;
        Ok(token)
    }

    /// Whether the next tokens are these, given as one string with spaces between them.
    pub(super) fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| self.peek_is(ahead, word))
    }

    pub(super) fn at_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.at(phrase))
    }

    pub(super) fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.at += phrase.split(' ').count();
        }
        found
    }

    pub(super) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Parsed<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn expect_end(&self) -> Parsed<()> {
        if self.peek(0).is_none() { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn identifier(&mut self) -> Parsed<String> {
        let name = self.peek(0).and_then(|token| token.name()).ok_or_else(|| self.unexpected())?;
        self.at += 1;
        Ok(name)
    }

    /// Where the next token starts.
    pub(super) fn start(&self) -> usize {
        self.peek(0).map_or(self.text.len(), |token| token.start)
    }

    /// Where the last token that was read ends.
    pub(super) fn end(&self) -> usize {
        self.at.checked_sub(1).map_or(0, |last| self.tokens[last].span().end)
    }

    pub(super) fn since(&self, start: usize) -> Span {
        start..self.end().max(start)
    }

    pub(super) fn comma_list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes over one token, or over a whole parenthesis.
    pub(super) fn skip(&mut self) -> Parsed<()> {
        let mut open = 0;
        loop {
            let token = self.next()?;
            open += i32::from(token.is("(")) - i32::from(token.is(")"));
            if open <= 0 {
                return Ok(());
            }
        }
    }

    pub(super) fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub(super) fn unexpected(&self) -> SyntaxError {
        SyntaxError(match self.peek(0) {
            Some(token) => format!("Unexpected {:.40} at byte {}", token.text, token.start),
            None => "Unexpected end of the query".to_owned(),
        })
    }
}

pub(super) fn too_deep() -> SyntaxError {
    SyntaxError(format!("The query is nested more than {MAX_DEPTH} deep"))
}
