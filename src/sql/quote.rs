//! Putting names and values into SQL so that they stay names and values.

/// A string literal that holds exactly `value`.
pub fn string(value: &str) -> String {
    enclose(value, '\'')
}

/// An identifier that names exactly `name`. It is always quoted, so it can never be read as a keyword.
pub fn identifier(name: &str) -> String {
    enclose(name, '`')
}

fn enclose(text: &str, quote: char) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push(quote);
    for c in text.chars() {
        match c {
            '\0' => quoted.push_str("\\0"),
            '\n' => quoted.push_str("\\n"),
            '\r' => quoted.push_str("\\r"),
            '\t' => quoted.push_str("\\t"),
            c if c == '\\' || c == quote => quoted.extend(['\\', c]),
            c => quoted.push(c),
        }
    }
    quoted.push(quote);
    quoted
}
