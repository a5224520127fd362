//! Writes the values of variables into SQL, quoted for the place where each stands, and settles `$__conditionalAll`.

use std::ops::Range;

use itertools::Itertools;

use super::saved::{Query, Selection, Variable, Variables};
use super::template::{Kind, Piece, Reference, Template, check_nesting, check_size, is_word};
use super::window::Window;
use crate::error::{Error, Result};
use crate::sql::quote;

const MAX_NAME_BYTES: usize = 4096;

pub(super) fn interpolate(sql: &str, query: &Query, window: Window) -> Result<String> {
    let template = Template::with_variables(sql, |name| query.variables.contains_key(name))?;
    let mut writer = Writer { template: &template, query, window, sql: String::with_capacity(sql.len()) };
    writer.write(template.all(), 0)?;
    Ok(writer.sql)
}

/// Replaces the variables in a name. A variable with several values is an error.
pub(super) fn in_name(name: &str, variables: &Variables) -> Result<String> {
    let name = replace_references(name, |reference| {
        variables.get(reference.name).map(|variable| single(reference, variable).map(str::to_owned)).transpose()
    })?;
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::limit(format!("The name {name:.40}... is over the limit of {MAX_NAME_BYTES} bytes.")));
    }
    Ok(name)
}

struct Writer<'a> {
    template: &'a Template<'a>,
    query: &'a Query,
    window: Window,
    sql: String,
}

impl Writer<'_> {
    fn write(&mut self, range: Range<usize>, depth: usize) -> Result<()> {
        check_nesting(depth)?;
        let mut index = range.start;
        while index < range.end {
            let piece = self.template.pieces[index];
            let mut next = index + 1;
            match (piece.kind, Reference::whole(piece.text)) {
                (Kind::Reference, _) if piece.text == "$__conditionalAll" => next = self.conditional(index, depth)?,
                (Kind::Reference, Some(reference)) => {
                    if let Some(value) = self.time_variable(reference) {
                        self.sql.push_str(&if asks_for_quotes(reference) { quote::string(&value?) } else { value? });
                        next = self.template.after_empty_call(index);
                    } else {
                        self.sql.push_str(&self.in_code(index, reference)?);
                    }
                }
                (Kind::Quoted(mark), _) => self.sql.push_str(&self.in_quotes(index, mark)?),
                (Kind::Heredoc(mark), _) => self.sql.push_str(&self.in_heredoc(piece.text, mark)?),
                (Kind::Comment, _) if depth > 0 => self.sql.push(' '),
                _ => self.sql.push_str(piece.text),
            }
            check_size(self.sql.len())?;
            index = next;
        }
        Ok(())
    }

    fn conditional(&mut self, index: usize, depth: usize) -> Result<usize> {
        let (arguments, end) = self.template.call(index)?;
        let Ok([condition, variable]) = <[_; 2]>::try_from(arguments) else {
            return Err(Error::input("$__conditionalAll takes two arguments: a condition and a variable."));
        };
        let variable = self.template.text(variable);
        let variable = variable.trim_matches(['\'', '"']);
        let everything = match Reference::at(variable) {
            _ if matches!(variable, "" | "$__all") => true,
            Some(reference) => {
                let variable = self.query.variables.get(reference.name).ok_or_else(|| unresolved(reference))?;
                variable.all || is_blank(&variable.value)
            }
            None => false,
        };
        if everything {
            self.sql.push_str("1=1");
        } else {
            self.write(condition, depth + 1)?;
        }
        Ok(end)
    }

    fn time_variable(&self, reference: Reference) -> Option<Result<String>> {
        let value = self.window.variable(reference.name, reference.format, self.query.timezone());
        // The browser knows more date formats.
        value.filter(|value| value.is_ok() || self.variable(reference).is_none())
    }

    /// The variable that a reference means. Grafana's own SQL formats miss backslashes, so they are not taken from it.
    fn variable(&self, reference: Reference) -> Option<&Variable> {
        match reference.format {
            Some(format) if !asks_for_quotes(reference) => {
                self.query.variables.get(&format!("{}:{format}", reference.name))
            }
            _ => self.query.variables.get(reference.name),
        }
    }

    fn in_code(&self, index: usize, reference: Reference) -> Result<String> {
        let Some(variable) = self.variable(reference) else {
            // A name may hold a dollar sign, as in `properties.$browser`.
            let in_name = self.sql.ends_with(|c| is_word(c) || c == '.');
            let is_macro = reference.name.starts_with("__");
            let stays = (in_name || is_macro) && !reference.text.starts_with("${");
            return if stays { Ok(reference.text.to_owned()) } else { Err(unresolved(reference)) };
        };
        Ok(match &variable.value {
            Selection::Many(values) => list(values),
            // A custom value for All is SQL that the dashboard's author wrote.
            Selection::One(value) if variable.all => value.clone(),
            Selection::One(value) if asks_for_quotes(reference) => quote::string(value),
            Selection::One(value) if reference.format.is_none() && self.is_whole_set(index) && !is_sql_set(value)? => {
                quote::string(value)
            }
            Selection::One(value) => value.clone(),
        })
    }

    /// The piece is the `$s` of `IN ($s)`.
    fn is_whole_set(&self, index: usize) -> bool {
        let is = |index: Option<usize>, text| index.is_some_and(|index| self.template.pieces[index].is(text));
        let open = self.template.previous(index);
        is(open, "(") && is(self.template.next(index), ")") && is(open.and_then(|i| self.template.previous(i)), "IN")
    }

    fn in_quotes(&self, index: usize, mark: char) -> Result<String> {
        let text = self.template.pieces[index].text;
        if let Some(reference) = text[1..].strip_suffix('\'').filter(|_| mark == '\'').and_then(Reference::whole) {
            match self.variable(reference).map(|variable| &variable.value) {
                Some(Selection::Many(values)) => return Ok(list(values)),
                None if self.time_variable(reference).is_none() && self.is_meant_as_variable(index, reference) => {
                    return Err(unresolved(reference));
                }
                _ => {}
            }
        }
        replace_references(text, |reference| {
            let Some(value) = self.as_text(reference)? else { return Ok(None) };
            let quoted = if mark == '\'' { quote::string(&value) } else { quote::identifier(&value) };
            let escaped = &quoted[1..quoted.len() - 1];
            Ok(Some(match (reference.format, mark) {
                (Some("raw"), _) => value,
                (_, '"') => escaped.replace('"', "\\\""),
                _ => escaped.to_owned(),
            }))
        })
    }

    fn in_heredoc(&self, text: &str, mark_length: usize) -> Result<String> {
        let body = &text[mark_length..text.len() - mark_length];
        let replaced = replace_references(body, |reference| self.as_text(reference))?;
        Ok(if replaced == body { text.to_owned() } else { quote::string(&replaced) })
    }

    fn as_text(&self, reference: Reference) -> Result<Option<String>> {
        let variable = || self.variable(reference).map(|variable| single(reference, variable).map(str::to_owned));
        self.time_variable(reference).or_else(variable).transpose()
    }

    /// `event = '$pageview'` is data, but `site = '$site'` and `'${site}'` are variables that have lost their value.
    fn is_meant_as_variable(&self, index: usize, reference: Reference) -> bool {
        let name = reference.name.to_ascii_lowercase();
        let before = std::iter::successors(self.template.previous(index), |&index| self.template.previous(index));
        let mut before = before.take(5).map(|index| self.template.pieces[index]).peekable();
        let is_operator =
            |piece: &Piece| ["=", "!", "<", ">", "(", "IN", "NOT", "LIKE", "ILIKE"].iter().any(|text| piece.is(text));
        let compared = before.peek().is_some_and(is_operator);
        let names_column = before.find(|piece| !is_operator(piece)).is_some_and(|column| {
            let column = column.text.trim_matches(['`', '"']).to_ascii_lowercase();
            column == name || (name.len() > 2 && (column.starts_with(&name) || column.ends_with(&name)))
        });
        reference.text.starts_with("${") || (reference.text.starts_with('$') && compared && names_column)
    }
}

fn asks_for_quotes(reference: Reference) -> bool {
    matches!(reference.format, Some("singlequote" | "sqlstring"))
}

fn is_blank(selection: &Selection) -> bool {
    match selection.values() {
        [value] => matches!(value.as_str(), "" | "$__all"),
        values => values.is_empty(),
    }
}

fn list(values: &[String]) -> String {
    if values.is_empty() { quote::string("") } else { values.iter().map(|value| quote::string(value)).join(", ") }
}

/// A text box may hold the whole inside of an `IN`: quoted strings, several numbers, or a subquery.
fn is_sql_set(value: &str) -> Result<bool> {
    let template = Template::new(value)?;
    let parts = template.split(template.all());
    let is_string = |part: &Range<usize>| {
        let only = template.top_level(part.clone()).exactly_one().map(|index| template.pieces[index]);
        only.is_ok_and(|piece| piece.kind == Kind::Quoted('\''))
    };
    let is_number = |part: &Range<usize>| template.text(part.clone()).parse::<f64>().is_ok();
    let mut words = template.top_level(template.all()).map(|index| template.pieces[index]);
    Ok((!parts.is_empty() && parts.iter().all(is_string))
        || (parts.len() > 1 && parts.iter().all(is_number))
        || (words.next().is_some_and(|word| word.is("SELECT")) && words.any(|word| word.is("FROM"))))
}

fn single<'a>(reference: Reference, variable: &'a Variable) -> Result<&'a str> {
    match variable.value.values() {
        [] => Ok(""),
        [value] => Ok(value),
        values => Err(Error::input(format!(
            "{} has {} values, but stands inside a string or a name. Use it in IN (...), or give it a format, as in \
             ${{{}:regex}}.",
            reference.text,
            values.len(),
            reference.name
        ))),
    }
}

/// Replaces the references for which `value` has one. What a backslash escapes starts no reference.
fn replace_references(text: &str, value: impl Fn(Reference) -> Result<Option<String>>) -> Result<String> {
    let (mut replaced, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(at) = rest.find(['$', '[', '\\']) {
        replaced.push_str(&rest[..at]);
        rest = &rest[at..];
        let kept = if rest.starts_with('\\') { rest.chars().take(2).map(char::len_utf8).sum() } else { 1 };
        let reference = Reference::at(rest);
        let (text, length) = match (reference, reference.map(&value).transpose()?.flatten()) {
            (Some(reference), Some(value)) => (value, reference.text.len()),
            _ => (rest[..kept].to_owned(), kept),
        };
        replaced.push_str(&text);
        check_size(replaced.len())?;
        rest = &rest[length..];
    }
    Ok(replaced + rest)
}

fn unresolved(reference: Reference) -> Error {
    Error::input(format!(
        "The variable {} has no value here. Check its name; alert rules and public dashboards have no variables, so \
         write the value in its place there.",
        reference.text
    ))
}
