//! What the client must know of any statement's text, also of one that the parser does not understand.

use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3Default;

use super::lexer::{Kind, Lexeme, lex};
use crate::error::{Error, Result};

/// Above what ClickHouse's default `max_parser_depth` lets through.
const MAX_NESTING: i32 = 1000;
const SELECTS: [&str; 3] = ["SELECT", "WITH", "FROM"];
const OTHER_READS: [&str; 5] = ["SHOW", "DESCRIBE", "DESC", "EXPLAIN", "EXISTS"];

fn verb(sql: &str) -> Option<Lexeme<'_>> {
    lex(sql).find(|lexeme| !lexeme.is("("))
}

pub(super) fn is_select(sql: &str) -> bool {
    verb(sql).is_some_and(|verb| SELECTS.iter().any(|word| verb.is(word)))
}

/// 24.8 can spend minutes on brackets that it then refuses.
pub(super) fn limit_nesting(sql: &str) -> Result<()> {
    let mut depths = lex(sql).scan(0, |depth, this| {
        *depth += i32::from(this.is("(") || this.is("[")) - i32::from(this.is(")") || this.is("]"));
        Some(*depth)
    });
    match depths.any(|depth| depth > MAX_NESTING) {
        true => Err(Error::limit(format!("The query nests brackets more than {MAX_NESTING} deep."))),
        false => Ok(()),
    }
}

/// The server's `readonly` setting is not enough: it lets BACKUP, KILL and INSERT INTO FUNCTION through, and on 24.8
/// a query can reset it.
pub(super) fn require_read_only(sql: &str) -> Result<()> {
    let refuse = |what: &str| {
        let what: String = what.chars().take(40).collect();
        Err(Error::input(format!(
            "Rollhouse only reads, so it does not send `{what}`. Use one SELECT, SHOW, DESCRIBE, EXPLAIN or EXISTS."
        )))
    };
    let verb = verb(sql).ok_or_else(|| Error::input("The query is empty."))?;
    if !SELECTS.iter().chain(&OTHER_READS).any(|word| verb.is(word)) {
        return refuse(verb.text);
    }
    let mut in_settings = false;
    for (before, this) in lex(sql).tuple_windows() {
        in_settings = before.is("SETTINGS") || in_settings && !before.is("SELECT") && !before.is("FROM");
        let names_a_setting = in_settings && (before.is("SETTINGS") || before.is(","));
        if this.kind == Kind::Unclosed {
            let start: String = this.text.chars().take(40).collect();
            return Err(Error::input(format!("Syntax error: a quote or comment is never closed, from {start}")));
        } else if before.is(";") && !this.is(";") {
            return refuse(&format!("; {}", this.text));
        } else if names_a_setting && this.text.trim_matches(['`', '"']) == "readonly" {
            return refuse("SETTINGS readonly");
        } else if [("INSERT", "INTO"), ("INTO", "OUTFILE"), ("PARALLEL", "WITH")]
            .iter()
            .any(|(first, second)| before.is(first) && this.is(second))
        {
            return refuse(&format!("{} {}", before.text, this.text));
        }
    }
    Ok(())
}

/// The statement without a final `;` or FORMAT clause, so that it can be nested and read in our format.
pub(super) fn bare(sql: &str) -> String {
    let mut lexemes = lex(sql).collect_vec();
    while lexemes.pop_if(|last| last.is(";")).is_some() {}
    let sql = &sql[..lexemes.last().map_or(0, |last| last.span().end)];
    let mut depth = 0;
    for (position, window) in lexemes.windows(3).enumerate() {
        let [before, format, name] = window else { continue };
        depth += i32::from(before.is("(")) - i32::from(before.is(")"));
        let is_last = lexemes.get(position + 3).is_none_or(|next| next.is("SETTINGS"));
        if depth == 0 && is_last && format.is("FORMAT") && names_a_format(before, name) {
            // SETTINGS may stand on both sides of FORMAT, but only once in a nested query.
            let set_before = || lexemes[..position].iter().rev().take_while(|l| !l.is(")")).any(|l| l.is("SETTINGS"));
            let (head, tail) = (&sql[..format.span().start], &sql[name.span().end..]);
            return match lexemes.get(position + 3) {
                Some(settings) if set_before() => format!("{head},{}", &sql[settings.span().end..]),
                _ => format!("{head}{tail}"),
            };
        }
    }
    sql.to_owned()
}

/// Puts a bare SELECT between `before` and `after`. Its SETTINGS move to the end, since some apply only at the top.
pub(super) fn nest(before: &str, sql: &str, after: &str) -> String {
    let (mut depth, mut settings) = (0, None);
    for (this, name, equals) in lex(sql).tuple_windows() {
        depth += i32::from(this.is("(")) - i32::from(this.is(")"));
        if depth == 0 && this.is("SETTINGS") && name.kind != Kind::Symbol && equals.is("=") {
            settings = Some(this.span().start);
        } else if depth == 0 && ["UNION", "EXCEPT", "INTERSECT"].iter().any(|word| this.is(word)) {
            settings = None;
        }
    }
    let (select, settings) = sql.split_at(settings.unwrap_or(sql.len()));
    format!("{before}\n{select}\n{after} {settings}")
}

/// `format` can also be a column or table: `ORDER BY format DESC`, `SELECT format f`, `FROM format FINAL`.
fn names_a_format(before: &Lexeme, name: &Lexeme) -> bool {
    const BEFORE_A_NAME: [&str; 16] = [
        "SELECT", "DISTINCT", "FROM", "JOIN", "BY", "WHERE", "HAVING", "AND", "OR", "NOT", "AS", "ON", "THEN", "ELSE",
        "IN", "TABLE",
    ];
    let ends_an_expression = match before.kind {
        Kind::Symbol => [")", "]", "}", "*"].contains(&before.text),
        _ => !BEFORE_A_NAME.iter().any(|word| before.is(word)),
    };
    ends_an_expression && name.kind != Kind::Symbol && !["ASC", "DESC", "FINAL", "END"].iter().any(|word| name.is(word))
}

/// A query apart from the literals that move with the time range.
pub(super) struct Template {
    pub(super) key: u128,
    pub(super) times: Vec<String>,
}

impl Template {
    pub(super) fn of(sql: &str) -> Self {
        let (mut hasher, mut times) = (Xxh3Default::new(), Vec::new());
        for lexeme in lex(sql) {
            match time_class(lexeme.text) {
                Some(class) => {
                    hasher.update(&[0xfe, class, lexeme.text.len() as u8]);
                    times.push(lexeme.text.trim_matches('\'').to_owned());
                }
                None => hasher.update(lexeme.text.as_bytes()),
            }
            hasher.update(&[0xff]);
        }
        Self { key: hasher.digest128(), times }
    }
}

/// Literals of one class and length have the same type: epoch seconds, epoch fractions of a second, or a date's text.
fn time_class(literal: &str) -> Option<u8> {
    match literal.parse::<u64>() {
        Ok(1_000_000_000..=0x7fff_ffff) => Some(0),
        Ok(1_000_000_000_000..=0x7fff_ffff_ffff_ffff) => Some(1),
        _ => {
            let text = literal.strip_prefix('\'')?.strip_suffix('\'')?;
            let only_time = text.len() < 32 && text.bytes().all(|c| c.is_ascii_digit() || b"-:. TZ".contains(&c));
            (only_time && text.len() >= 10 && text.as_bytes()[4] == b'-' && text.as_bytes()[7] == b'-').then_some(2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reads_are_sent() {
        for sql in [
            "\u{feff} /* a /* b */ */ (select 'INSERT INTO' -- ; DROP\n);;",
            "SELECT $a$ it's; $a$, `a\\``, $session_id // it's\n# it's\nFROM t SETTINGS max_threads = 1",
            "SELECT name, readonly FROM system.settings WHERE readonly = 1",
            "SHOW TABLES",
        ] {
            assert_eq!(require_read_only(sql), Ok(()), "{sql}");
        }
        for sql in [
            "/* SELECT */ DROP TABLE t",
            "WITH 1 AS a INSERT /**/ INTO FUNCTION null('a UInt8') SELECT a",
            "WITH $a$'$a$ AS a INSERT INTO t SELECT a -- '",
            "WITH ‘'’ AS a INSERT INTO t SELECT a -- '",
            "SELECT 1; DROP TABLE t",
            "SELECT 1 PARALLEL WITH DROP TABLE t",
            "SELECT 1 INTO OUTFILE 'a'",
            "SELECT 1 SETTINGS max_threads = 1, `readonly` = DEFAULT",
            "SELECT 'a",
            "-- nothing",
        ] {
            assert!(require_read_only(sql).is_err(), "{sql}");
        }
    }

    #[test]
    fn a_format_clause_goes_and_a_column_named_format_stays() {
        for (sql, expected) in [
            ("SELECT 1 FORMAT JSON; -- done", "SELECT 1 "),
            ("SELECT 1 format TSV SETTINGS a = 1", "SELECT 1  SETTINGS a = 1"),
            ("SELECT 1 SETTINGS a = 1 FORMAT TSV SETTINGS b = 2", "SELECT 1 SETTINGS a = 1 , b = 2"),
            ("SELECT a FROM t ORDER BY a, format DESC", "SELECT a FROM t ORDER BY a, format DESC"),
            ("SELECT * FROM format f", "SELECT * FROM format f"),
        ] {
            assert_eq!(bare(sql), expected);
        }
    }

    #[test]
    fn a_template_ignores_times_and_nothing_else() {
        let key = |sql| Template::of(sql).key;
        assert_eq!(
            key("f(1700000000, '2024-01-01', 1700000000000)"),
            key("f(1800000000, '2025-02-03', 1800000000001)")
        );
        assert_ne!(key("SELECT 255"), key("SELECT 256"));
        assert_ne!(key("SELECT 1700000000"), key("SELECT 9700000000"));
    }
}
