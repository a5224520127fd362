//! The pieces of SQL that still has variables and macros in it, and so is not SQL yet.

use std::collections::HashMap;
use std::ops::Range;

use crate::clickhouse::lexer;
use crate::error::{Error, Result};

/// The most SQL that is read or written, at any stage of the expansion.
const MAX_SQL_BYTES: usize = 1 << 20;
/// How deep macros may stand in each other's arguments.
const MAX_NESTING: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Space,
    Comment,
    Word,
    /// A string or a quoted name, with this quote.
    Quoted(char),
    /// `$tag$ ... $tag$`, whose mark has this length.
    Heredoc(usize),
    Reference,
    /// An opening bracket, and the index of the piece that closes it.
    Open(Option<usize>),
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Piece<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Piece<'_> {
    pub(super) fn is_blank(&self) -> bool {
        matches!(self.kind, Kind::Space | Kind::Comment)
    }

    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }
}

/// `$name`, `${name}`, `${name:format}` or `[[name]]`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reference<'a> {
    pub text: &'a str,
    pub name: &'a str,
    pub format: Option<&'a str>,
}

impl<'a> Reference<'a> {
    /// The reference that `text` starts with.
    pub(super) fn at(text: &'a str) -> Option<Self> {
        let (inside, length) = if let Some(rest) = text.strip_prefix("${") {
            let end = rest.find(['}', '$', '\n']).filter(|&end| rest[end..].starts_with('}'))?;
            (&rest[..end], end + 3)
        } else if let Some(rest) = text.strip_prefix("[[") {
            let end = rest.find(|c| !is_word(c) && c != ':').filter(|&end| rest[end..].starts_with("]]"))?;
            (&rest[..end], end + 4)
        } else {
            let name = word(text.strip_prefix('$')?);
            (name, name.len() + 1)
        };
        let (name, format) = inside.split_once(':').map_or((inside, None), |(name, format)| (name, Some(format)));
        let first = name.split('.').next()?;
        (!first.is_empty() && word(first) == first).then(|| Self { text: &text[..length], name, format })
    }

    /// The reference that is all of `text`.
    pub(super) fn whole(text: &'a str) -> Option<Self> {
        Self::at(text).filter(|reference| reference.text.len() == text.len())
    }
}

pub(super) struct Template<'a> {
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> Template<'a> {
    pub(super) fn new(text: &'a str) -> Result<Self> {
        Self::with_variables(text, |_| false)
    }

    /// Only `is_variable` can tell `$a$b` from the start of a heredoc, and `[[a]]` from an array.
    pub(super) fn with_variables(text: &'a str, is_variable: impl Fn(&str) -> bool) -> Result<Self> {
        check_size(text.len())?;
        let last_marks: HashMap<&str, usize> =
            text.match_indices('$').filter_map(|(at, _)| Some((heredoc_mark(&text[at..])?, at))).collect();
        let mut pieces: Vec<Piece> = Vec::new();
        let mut open = Vec::new();
        let mut at = 0;
        while let Some(first) = text[at..].chars().next() {
            let rest = &text[at..];
            let reference = Reference::at(rest);
            let known = reference.is_some_and(|reference| is_variable(reference.name));
            let mark = heredoc_mark(rest).filter(|mark| last_marks[mark] >= at + mark.len() && !known);
            let (kind, length) = match (first, mark, reference) {
                (_, Some(mark), _) => {
                    let end = rest[mark.len()..].find(mark).map_or(rest.len(), |body| body + 2 * mark.len());
                    (Kind::Heredoc(mark.len()), end)
                }
                (_, _, Some(reference)) if known || first == '$' => (Kind::Reference, reference.text.len()),
                ('$', ..) => (Kind::Symbol, 1),
                ('(' | '[' | '{', ..) => (Kind::Open(None), 1),
                _ if is_word(first) => (Kind::Word, word(rest).len()),
                _ => plain_piece(rest, first),
            };
            if matches!(kind, Kind::Open(_)) {
                open.push(pieces.len());
            } else if matches!(first, ')' | ']' | '}')
                && let Some(opener) = open.pop()
            {
                pieces[opener].kind = Kind::Open(Some(pieces.len()));
            }
            pieces.push(Piece { kind, text: &rest[..length] });
            at += length;
        }
        Ok(Self { pieces })
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.pieces.len()
    }

    /// The pieces of `range` that are neither blank nor inside brackets.
    pub(super) fn top_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let next = |&index: &usize| match self.pieces.get(index)?.kind {
            Kind::Open(Some(close)) => Some(close + 1),
            _ => Some(index + 1),
        };
        std::iter::successors(Some(range.start), next)
            .take_while(move |&index| index < range.end)
            .filter(|&index| !self.pieces[index].is_blank())
    }

    /// The comma-separated parts of `range`; none if it is blank.
    pub(super) fn split(&self, range: Range<usize>) -> Vec<Range<usize>> {
        if self.top_level(range.clone()).next().is_none() {
            return Vec::new();
        }
        let mut start = range.start;
        let ends = self.top_level(range.clone()).filter(|&index| self.pieces[index].text == ",").chain([range.end]);
        ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
    }

    /// The arguments that follow the name at `index`, and the index after them.
    pub(super) fn call(&self, index: usize) -> Result<(Vec<Range<usize>>, usize)> {
        match self.next(index).map(|open| (open, self.pieces[open])) {
            Some((open, Piece { kind: Kind::Open(close), text: "(" })) => {
                let unclosed = || Error::input(format!("{} has no closing parenthesis.", self.pieces[index].text));
                let close = close.ok_or_else(unclosed)?;
                Ok((self.split(open + 1..close), close + 1))
            }
            _ => Ok((Vec::new(), index + 1)),
        }
    }

    /// The index after the name at `index` and the `()` that it may have.
    pub(super) fn after_empty_call(&self, index: usize) -> usize {
        let open = self.pieces.get(index + 1).filter(|piece| piece.text == "(").and_then(|_| self.next(index + 1));
        open.filter(|&close| self.pieces[close].text == ")").unwrap_or(index) + 1
    }

    pub(super) fn next(&self, index: usize) -> Option<usize> {
        (index + 1..self.pieces.len()).find(|&index| !self.pieces[index].is_blank())
    }

    pub(super) fn previous(&self, index: usize) -> Option<usize> {
        (0..index).rfind(|&index| !self.pieces[index].is_blank())
    }

    /// The text of `range` without comments, so that more SQL can follow it on the same line.
    pub(super) fn text(&self, range: Range<usize>) -> String {
        let pieces = self.pieces[range].iter().map(|piece| if piece.kind == Kind::Comment { " " } else { piece.text });
        pieces.collect::<String>().trim().to_owned()
    }
}

pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_SQL_BYTES {
        return Err(Error::limit("The SQL, with its variables and macros written out, is over the limit of 1 MiB."));
    }
    Ok(())
}

pub(super) fn check_nesting(depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        return Err(Error::limit(format!("Macros are nested deeper than the limit of {MAX_NESTING}.")));
    }
    Ok(())
}

pub(super) fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn word(text: &str) -> &str {
    &text[..text.find(|c| !is_word(c)).unwrap_or(text.len())]
}

fn heredoc_mark(text: &str) -> Option<&str> {
    let length = word(text.strip_prefix('$')?).len() + 1;
    text[length..].starts_with('$').then(|| &text[..=length])
}

/// A piece that ClickHouse reads as it stands. A quote that is never closed takes the rest, and the server reports it.
fn plain_piece(rest: &str, first: char) -> (Kind, usize) {
    let Some((kind, mut length)) = lexer::next(rest, first) else { return (Kind::Symbol, rest.len()) };
    match kind {
        None if first.is_ascii_punctuation() => (Kind::Comment, length),
        None => (Kind::Space, length),
        Some(lexer::Kind::Quoted) if first.is_ascii() => {
            // A doubled quote goes on with the same string.
            while rest[length..].starts_with(first) {
                let Some((_, more)) = lexer::next(&rest[length..], first) else { return (Kind::Symbol, rest.len()) };
                length += more;
            }
            (Kind::Quoted(first), length)
        }
        _ => (Kind::Symbol, length),
    }
}
