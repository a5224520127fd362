//! A data source's settings, under the official ClickHouse plugin's names and as people really type them.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use url::{Host, Url};

use crate::clickhouse::{Connection, Tls};
use crate::engine::Options;
use crate::error::{Error, Result};

const DEFAULT_ROW_LIMIT: usize = 1_000_000;
const MAX_ROW_LIMIT: usize = 100_000_000;

/// Holds secrets, so it has no `Debug`.
pub(super) struct Settings {
    pub(super) connection: Connection,
    pub(super) forwarding: Forwarding,
    pub(super) engine: Options,
    pub(super) default_table: Option<String>,
    pub(super) row_limit: usize,
}

pub(super) struct Forwarding {
    pub(super) oauth: bool,
    pub(super) account_as_fallback: bool,
    pub(super) grafana_headers: bool,
}

impl Settings {
    pub(super) fn read(json_data: &[u8], secrets: &HashMap<String, String>) -> Result<Self> {
        let json = serde_json::from_slice(json_data).ok().filter(Value::is_object);
        let json = json.unwrap_or_else(|| Value::Object(Default::default()));
        let saved = Saved(&json);
        refuse_unsupported(saved)?;
        let secret = |name: &str| secrets.get(name).cloned().filter(|secret| !secret.is_empty());
        let pem = |switch: &str, name: &str| match saved.flag(switch)? {
            // A certificate that came through an environment variable often has `\n` for its line ends.
            true => Ok(secret(name).map(|pem| pem.replace("\\n", "\n").lines().map(str::trim).join("\n"))),
            false => Ok(None),
        };
        let tls = Tls {
            ca: pem("tlsAuthWithCACert", "tlsCACert")?,
            client_certificate_and_key: pem("tlsAuth", "tlsClientCert")?.zip(pem("tlsAuth", "tlsClientKey")?),
            skip_verify: saved.flag("tlsSkipVerify")?,
        };
        if saved.flag("tlsAuth")? && tls.client_certificate_and_key.is_none() {
            return Err(Error::input("TLS client authentication needs both a client certificate and its key."));
        }
        let forwarding = Forwarding {
            oauth: saved.flag("oauthPassThru")?,
            account_as_fallback: saved.flag("oauthPassThruAllowFallback")?,
            grafana_headers: saved.flag("forwardGrafanaHeaders")?,
        };
        let secret_headers =
            secrets.iter().sorted().filter(|(_, value)| !value.trim().is_empty()).filter_map(|(name, value)| {
                Some((name.strip_prefix("secureHttpHeaders.")?.trim().to_owned(), value.trim().to_owned()))
            });
        let plain_headers = saved.pairs("httpHeaders", "name").filter(|(_, value)| !value.is_empty());
        let defaults = Connection::new(url(saved)?);
        let connection = Connection {
            user: saved.text("username").unwrap_or_default(),
            password: secret("password").unwrap_or_default(),
            database: saved.text("defaultDatabase").unwrap_or_default(),
            tls,
            headers: plain_headers.chain(secret_headers).collect(),
            origin_headers: forwarding.grafana_headers,
            settings: saved.pairs("customSettings", "setting").collect(),
            dial_timeout: saved.seconds("dialTimeout")?.or(saved.seconds("timeout")?).unwrap_or(defaults.dial_timeout),
            query_timeout: saved.seconds("queryTimeout")?.unwrap_or(defaults.query_timeout),
            max_connections: saved.count("maxOpenConns")?.unwrap_or(defaults.max_connections),
            ..defaults
        };
        if forwarding.oauth && !is_private(&connection) {
            return Err(Error::input("A user's OAuth token is forwarded only over TLS with a verified certificate."));
        }
        Ok(Self {
            connection,
            forwarding,
            engine: Options::try_from(json.clone())?,
            default_table: saved.text("defaultTable"),
            row_limit: saved.count("rowLimit")?.unwrap_or(DEFAULT_ROW_LIMIT).min(MAX_ROW_LIMIT),
        })
    }
}

fn refuse_unsupported(saved: Saved) -> Result<()> {
    if saved.text("protocol").is_some_and(|protocol| protocol.eq_ignore_ascii_case("native")) {
        return Err(native());
    }
    if saved.flag("enableSecureSocksProxy")? {
        return Err(Error::input("Rollhouse cannot connect through Grafana's secure SOCKS proxy. Turn it off."));
    }
    Ok(())
}

fn native() -> Error {
    Error::input(
        "Rollhouse speaks HTTP, not the native protocol. Set the protocol to http and the port to ClickHouse's \
         HTTP port: usually 8123 in place of 9000, or 8443 in place of 9440.",
    )
}

/// The host may be typed as a whole address. No message repeats it, since that could hold a password.
fn url(saved: Saved) -> Result<Url> {
    let typed = saved.text("host").or_else(|| saved.text("server"));
    let typed = typed.ok_or_else(|| Error::input("The data source has no host. Enter ClickHouse's address."))?;
    let (scheme, rest) =
        typed.split_once("://").map_or((None, &*typed), |(scheme, rest)| (Some(scheme.to_lowercase()), rest));
    let secure = match scheme.as_deref() {
        Some("https") => true,
        Some("http") | None => saved.flag("secure")? || saved.flag("tlsAuth")? || saved.flag("tlsAuthWithCACert")?,
        Some(_) => return Err(native()),
    };
    let rest = rest.parse::<std::net::Ipv6Addr>().map_or(rest.to_owned(), |address| format!("[{address}]"));
    let invalid = |cause| Error::input(format!("The host is not a valid address: {cause}."));
    // Under an unknown scheme, a typed port is kept even if it is 80 or 443.
    let typed_port = Url::parse(&format!("any://{rest}")).map_err(invalid)?.port();
    let mut url = Url::parse(&format!("{}://{rest}", if secure { "https" } else { "http" })).map_err(invalid)?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
        return Err(Error::input("The host holds a user, a password or parameters. Move them to their own fields."));
    }
    let port = saved.count("port")?.map(u16::try_from).transpose();
    let port = match (typed_port, port.map_err(|_| Error::input("The port must be a number up to 65535."))?) {
        (Some(typed), Some(field)) if typed != field => {
            return Err(Error::input(format!("The host names port {typed}, but the port is {field}. Remove one.")));
        }
        (None, None) if scheme.is_none() => Some(if secure { 8443 } else { 8123 }),
        (typed, field) => typed.or(field),
    };
    url.set_port(port).map_err(|()| invalid(url::ParseError::EmptyHost))?;
    if let Some(path) = saved.text("path") {
        url.set_path(&path);
    }
    Ok(url)
}

/// Nobody on the network can read what is sent.
fn is_private(connection: &Connection) -> bool {
    let stays_here = match connection.url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    stays_here || connection.url.scheme() == "https" && !connection.tls.skip_verify
}

/// Saved JSON, in which any value may be a string, and null or blank means absent.
#[derive(Clone, Copy)]
struct Saved<'a>(&'a Value);

impl Saved<'_> {
    fn text(self, name: &str) -> Option<String> {
        match &self.0[name] {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Null => None,
            other => Some(other.to_string()),
        }
    }

    fn parsed<T>(self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let wrong = |text| Error::input(format!("The setting {name} is \"{text}\", but must be {expected}."));
        self.text(name).map(|text| parse(&text.to_lowercase()).ok_or_else(|| wrong(text))).transpose()
    }

    fn flag(self, name: &str) -> Result<bool> {
        let parse = |text: &str| match text {
            "true" | "t" | "1" => Some(true),
            "false" | "f" | "0" => Some(false),
            _ => None,
        };
        Ok(self.parsed(name, "true or false", parse)?.unwrap_or(false))
    }

    /// Zero means the default.
    fn count(self, name: &str) -> Result<Option<usize>> {
        let parse = |text: &str| text.trim_end_matches(".0").parse().ok();
        Ok(self.parsed(name, "a whole number", parse)?.filter(|&count| count > 0))
    }

    /// Zero means no limit.
    fn seconds(self, name: &str) -> Result<Option<Duration>> {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        let parse = |text: &str| Duration::try_from_secs_f64(text.trim_end_matches('s').trim().parse().ok()?).ok();
        Ok(self
            .parsed(name, "a number of seconds", parse)?
            .map(|time| if time.is_zero() { YEAR } else { time.min(YEAR) }))
    }

    /// A list's rows as (`key`, `value`), without those that were added and left blank.
    fn pairs(self, list: &str, key: &str) -> impl Iterator<Item = (String, String)> {
        let rows = self.0[list].as_array().into_iter().flatten().map(Saved);
        rows.filter_map(move |row| Some((row.text(key)?, row.text("value").unwrap_or_default())))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(json: Value) -> Result<Settings> {
        Settings::read(json.to_string().as_bytes(), &HashMap::new())
    }

    #[test]
    fn an_address_is_read_however_it_is_typed() {
        for (json, expected) in [
            (json!({"host": " db "}), "http://db:8123/"),
            (json!({"server": "db", "secure": "True"}), "https://db:8443/"),
            (json!({"host": "db", "port": " 81 ", "path": "ch"}), "http://db:81/ch"),
            (json!({"host": "db:80", "port": null}), "http://db/"),
            (json!({"host": "HTTPS://db:8443/ch/", "port": 8443, "secure": false}), "https://db:8443/ch/"),
            (json!({"host": "https://db"}), "https://db/"),
            (json!({"host": "::1", "port": 8123.0}), "http://[::1]:8123/"),
        ] {
            assert_eq!(read(json).unwrap().connection.url.as_str(), expected);
        }
    }

    #[test]
    fn what_is_wrong_or_ambiguous_is_named() {
        for (json, expected) in [
            (json!(null), "no host"),
            (json!({"host": "db:1", "port": 2}), "port 1, but the port is 2"),
            (json!({"host": "db", "port": 70000}), "65535"),
            (json!({"host": "tcp://db:9000"}), "8123"),
            (json!({"host": "http://me:hunter2@db"}), "their own fields"),
            (json!({"host": "db", "secure": "maybe"}), "secure is \"maybe\""),
            (json!({"host": "db", "queryTimeout": "-1"}), "queryTimeout"),
            (json!({"host": "db", "tlsAuth": true}), "its key"),
            (json!({"host": "db", "oauthPassThru": true}), "only over TLS"),
            (json!({"host": "db", "oauthPassThru": true, "secure": true, "tlsSkipVerify": true}), "verified"),
            (json!({"host": "db", "enableSecureSocksProxy": true}), "SOCKS"),
        ] {
            let message = read(json).err().unwrap().message;
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }
}
