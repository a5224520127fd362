//! Tokens with byte spans, without white space and comments.

use sqlparser::dialect::ClickHouseDialect;
use sqlparser::tokenizer::{Location, Token as Lexeme, Tokenizer};

use super::{Span, SyntaxError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a bare identifier.
    Word,
    QuotedName,
    String,
    Number,
    Symbol,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As written, quotes included.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }

    /// Whether this is the given symbol, or the given keyword in any case.
    pub fn is(&self, text: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.text.eq_ignore_ascii_case(text)
    }

    /// The identifier that this token names.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word => Some(self.text.to_owned()),
            Kind::QuotedName => unquote(self.text),
            _ => None,
        }
    }
}

/// The value of a quoted string or name, unless it has an escape other than those of its quote and the backslash.
pub fn unquote(text: &str) -> Option<String> {
    let quote = text.chars().next()?;
    let mut chars = text.strip_prefix(quote)?.strip_suffix(quote)?.chars();
    let mut value = String::with_capacity(text.len());
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => chars.next().filter(|&escaped| escaped == '\\' || escaped == quote)?,
            c if c == quote => chars.next()?,
            c => c,
        });
    }
    Some(value)
}

pub fn tokenize(sql: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let lexemes = Tokenizer::new(&ClickHouseDialect {}, sql)
        .with_unescape(false)
        .tokenize_with_location()
        .map_err(|error| SyntaxError(error.to_string()))?;
    let mut offsets = Offsets { sql, at: Location::new(1, 1), byte: 0 };
    let mut tokens = Vec::with_capacity(lexemes.len() / 2 + 1);
    for lexeme in &lexemes {
        let start = offsets.of(lexeme.span.start);
        let text = &sql[start..offsets.of(lexeme.span.end)];
        let kind = match &lexeme.token {
            Lexeme::Whitespace(_) => continue,
            Lexeme::Word(word) if word.quote_style.is_some() => Kind::QuotedName,
            Lexeme::Word(_) => Kind::Word,
            Lexeme::SingleQuotedString(_) => Kind::String,
            Lexeme::Number(..) => Kind::Number,
            _ => Kind::Symbol,
        };
        // ClickHouse takes `//` for a comment and honours escapes in quoted names. The tokenizer does neither.
        if (text == "/" && sql[start..].starts_with("//")) || (kind == Kind::QuotedName && unquote(text).is_none()) {
            return Err(SyntaxError(format!("Cannot read {text} at byte {start}")));
        }
        tokens.push(Token { kind, text, start });
    }
    Ok(tokens)
}

/// Turns ascending lines and columns into byte offsets.
struct Offsets<'a> {
    sql: &'a str,
    at: Location,
    byte: usize,
}

impl Offsets<'_> {
    fn of(&mut self, location: Location) -> usize {
        for c in self.sql[self.byte..].chars() {
            if self.at >= location {
                break;
            }
            self.byte += c.len_utf8();
            self.at = match c {
                '\n' => Location::new(self.at.line + 1, 1),
                _ => Location::new(self.at.line, self.at.column + 1),
            };
        }
        self.byte
    }
}
