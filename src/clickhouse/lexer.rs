//! Telling code from strings and comments, by ClickHouse's own rules.
//!
//! `sql::token` may give up on SQL that ClickHouse accepts. What decides whether a statement may be sent cannot.

use crate::sql::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword, a bare name or digits.
    Word,
    Quoted,
    Symbol,
    /// A quote or comment that runs to the end of the text.
    Unclosed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Lexeme<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    start: usize,
}

impl Lexeme<'_> {
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(super) fn span(&self) -> Span {
        self.start..self.start + self.text.len()
    }
}

/// Leaves out white space and comments.
pub(super) fn lex(sql: &str) -> impl Iterator<Item = Lexeme<'_>> + Clone {
    let mut position = 0;
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (position, &sql[position..]);
            let (kind, length) = next(rest, rest.chars().next()?).unwrap_or((Some(Kind::Unclosed), rest.len()));
            position += length;
            if let Some(kind) = kind {
                return Some(Lexeme { kind, text: &rest[..length], start });
            }
        }
    })
}

/// The kind, if any, and the length of what `rest` begins with; `None` if it is never closed.
pub(crate) fn next(rest: &str, first: char) -> Option<(Option<Kind>, usize)> {
    let through = |from: usize, end: &str| Some(from + rest[from..].find(end)? + end.len());
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let heredoc_tag =
        || Some(&rest[..rest[1..].find(|c| !in_word(c))? + 1]).filter(|tag| rest[tag.len()..].starts_with('$'));
    Some(match first {
        '-' | '/' | '#' if ["--", "//", "# ", "#!"].iter().any(|mark| rest.starts_with(mark)) => {
            (None, through(0, "\n").unwrap_or(rest.len()))
        }
        '/' if rest.starts_with("/*") => (None, comment_length(rest.as_bytes())?),
        '\'' | '"' | '`' => (Some(Kind::Quoted), quoted_length(rest.as_bytes())?),
        '‘' => (Some(Kind::Quoted), through(0, "’")?),
        '“' => (Some(Kind::Quoted), through(0, "”")?),
        '$' if heredoc_tag().is_some() => {
            let mark = &rest[..=heredoc_tag()?.len()];
            (Some(Kind::Quoted), through(mark.len(), mark)?)
        }
        c if in_word(c) || c == '$' => (Some(Kind::Word), rest.find(|c| !in_word(c) && c != '$').unwrap_or(rest.len())),
        c if c.is_whitespace() || matches!(c, '\u{180e}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}') => {
            (None, c.len_utf8())
        }
        c => (Some(Kind::Symbol), c.len_utf8()),
    })
}

/// A doubled quote reads as two lexemes side by side, which does as well.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let mut position = 1;
    loop {
        position += memchr::memchr2(text[0], b'\\', text.get(position..)?)?;
        if text[position] == text[0] {
            return Some(position + 1);
        }
        position += 2;
    }
}

fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (2, 1);
    while depth > 0 {
        (position, depth) = match text.get(position..position + 2)? {
            b"/*" => (position + 2, depth + 1),
            b"*/" => (position + 2, depth - 1),
            _ => (position + 1, depth),
        };
    }
    Some(position)
}
