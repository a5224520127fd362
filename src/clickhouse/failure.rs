//! Saying why a request failed.
//!
//! No message repeats the URL or a body that ClickHouse did not write: a proxy's error page can echo secret headers.

use std::error::Error as StdError;
use std::time::Duration;

use reqwest::StatusCode;

use super::Connection;
use crate::error::{Error, ErrorKind};

/// UNKNOWN_USER, WRONG_PASSWORD, REQUIRED_PASSWORD and AUTHENTICATION_FAILED.
pub(super) const LOGIN_CODES: [u32; 4] = [192, 193, 194, 516];
const TIMEOUT_EXCEEDED: u32 = 159;
const TAGGED_MARK: &str = "__exception__\r\n";

pub(super) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}

/// No reply came.
pub(super) fn unanswered(error: reqwest::Error, connection: &Connection) -> Error {
    let address = connection.address();
    let (timed_out, connecting) = (error.is_timeout(), error.is_connect());
    let cause = root_cause(&error.without_url());
    let says = |words: &[&str]| words.iter().any(|word| cause.contains(word));
    let message = if timed_out {
        format!("Cannot reach ClickHouse at {address}: no connection within {:?}.", connection.dial_timeout)
    } else if says(&["UnknownIssuer", "CaUsedAsEndEntity", "BadSignature"]) {
        format!("The TLS certificate of {address} is not signed by a known authority. Add its CA certificate.")
    } else if says(&["invalid peer certificate"]) {
        format!("The TLS certificate of {address} cannot be trusted: {cause}.")
    } else if says(&["CertificateRequired", "BadCertificate", "UnknownCA"]) {
        format!("The server at {address} wants a TLS client certificate that it trusts ({cause}).")
    } else if says(&["corrupt message"]) {
        format!("The server at {address} does not speak TLS. Turn TLS off, or use the HTTPS port (usually 8443).")
    } else if connecting {
        format!("Cannot reach ClickHouse at {address}: {cause}.")
    } else {
        format!("The server at {address} gave no HTTP reply ({cause}). Check the port, and whether it needs TLS.")
    };
    Error::new(ErrorKind::Connection, message)
}

/// The reply's status or headers say that it holds no result.
pub(super) fn refused(status: StatusCode, body: &[u8], connection: &Connection) -> Error {
    let address = connection.address();
    let text = String::from_utf8_lossy(body);
    if let Some(error) = in_json(&text).or_else(|| exception(&text)) {
        return error;
    }
    let message = if text.contains("is for clickhouse-client") {
        format!("{address} is ClickHouse's native port. Use its HTTP port: usually 8123, or 8443 with TLS.")
    } else {
        let hint = match status.as_u16() {
            300..=399 => "Redirects are not followed: use the final address.",
            401 | 403 | 407 => "Check the user, password and headers.",
            502..=504 => "A proxy could not get an answer from ClickHouse.",
            _ => "Check the port and path.",
        };
        format!("The server at {address} answered {status}, which is not a reply from ClickHouse. {hint}")
    };
    Error::new(ErrorKind::Connection, message)
}

/// The exception that ends a reply whose status was 200. From 25.11 on it is framed by a tag from the headers; before,
/// its text just follows the data. Some versions write it as a last row of JSON.
pub(super) fn trailing(tail: &[u8], tag: Option<&str>) -> Option<Error> {
    if tail.ends_with(b"\"]\n") || tail.ends_with(b"\"}\n") {
        return in_json(&String::from_utf8_lossy(tail));
    }
    match tag {
        Some(tag) if tail.ends_with(TAGGED_MARK.as_bytes()) => {
            let text = String::from_utf8_lossy(tail);
            let (framed, _length) = text.strip_suffix(&format!(" {tag}\r\n{TAGGED_MARK}"))?.rsplit_once('\n')?;
            let message = framed.rsplit_once(&format!("{TAGGED_MARK}{tag}\r\n")).map_or(framed, |(_, message)| message);
            Some(exception(message).unwrap_or_else(|| Error::new(ErrorKind::Server(0), message.trim())))
        }
        None if tail.ends_with(b")\n") => {
            let text = String::from_utf8_lossy(tail);
            text.rmatch_indices("Code: ").find_map(|(start, _)| exception_at(&text[start..]))
        }
        _ => None,
    }
}

fn in_json(text: &str) -> Option<Error> {
    let line = text.trim_end().rsplit('\n').next()?;
    let quoted = line.strip_prefix("{\"exception\":").or_else(|| line.strip_prefix('['))?.strip_suffix([']', '}'])?;
    exception_at(&serde_json::from_str::<String>(quoted).ok()?)
}

fn exception(text: &str) -> Option<Error> {
    text.match_indices("Code: ").find_map(|(start, _)| exception_at(&text[start..]))
}

/// Reads `Code: 60. DB::Exception: ... (UNKNOWN_TABLE) (version ...)`.
fn exception_at(text: &str) -> Option<Error> {
    let (code, rest) = text.strip_prefix("Code: ")?.split_once(['.', ','])?;
    let code =
        code.parse().ok().filter(|_| rest.split(": ").next().is_some_and(|class| class.contains("Exception")))?;
    let message = text.rsplit_once(" (version ").map_or(text, |(message, _)| message).trim_end();
    let message = abridged(message);
    Some(match code {
        TIMEOUT_EXCEEDED => Error::new(ErrorKind::Timeout, message),
        code if LOGIN_CODES.contains(&code) => Error::new(
            ErrorKind::Server(code),
            format!("ClickHouse refused the user name or password: {}", message.lines().next().unwrap_or_default()),
        ),
        code => Error::new(ErrorKind::Server(code), message),
    })
}

/// An exception can quote the whole query. Its end names the error.
fn abridged(message: &str) -> String {
    match (message.char_indices().nth(4000), message.char_indices().nth_back(200)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{} ... {}", &message[..head], &message[tail..]),
        _ => message.to_owned(),
    }
}

pub(super) fn timed_out(timeout: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("ClickHouse did not answer within the query timeout of {timeout:?}."))
}

pub(super) fn cut_short() -> Error {
    Error::new(ErrorKind::Connection, "The reply from ClickHouse was cut short, so none of it was used.")
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Connection, format!("The reply is not what ClickHouse sends: {cause}."))
}
