//! Where the server is and how to reach it. These types hold secrets, so none of them implements `Debug`.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, redirect};
use url::Url;

use crate::error::{Error, Result};

/// URL parameters that are not settings: they would change what is asked, or how the reply is framed.
const RESERVED: [&str; 8] =
    ["query", "query_id", "default_format", "compress", "decompress", "session_id", "user", "password"];

#[derive(Clone)]
pub struct Connection {
    /// With the path prefix, if a proxy needs one.
    pub url: Url,
    /// Empty for the server's default user.
    pub user: String,
    pub password: String,
    /// Empty for the user's default database.
    pub database: String,
    pub tls: Tls,
    pub headers: Vec<(String, String)>,
    /// A statement's dashboard, panel and rule also go in Grafana's headers for them.
    pub origin_headers: bool,
    /// Sent with every statement. A server that refuses one fails the statement.
    pub settings: Vec<(String, String)>,
    pub dial_timeout: Duration,
    /// For a whole statement, from the wait for a connection to the end of its reply.
    pub query_timeout: Duration,
    pub max_connections: usize,
    /// No statement may write or change anything, whatever the user's grants.
    pub read_only: bool,
}

/// Certificates and keys are PEM text.
#[derive(Clone, Default)]
pub struct Tls {
    /// Trusted in place of the system's authorities.
    pub ca: Option<String>,
    pub client_certificate_and_key: Option<(String, String)>,
    pub skip_verify: bool,
}

/// Headers that say on whose behalf statements run. `Authorization` among them replaces the user and password.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Identity(pub Vec<(String, String)>);

impl Connection {
    /// A read-only connection as the default user.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            user: String::new(),
            password: String::new(),
            database: String::new(),
            tls: Tls::default(),
            headers: Vec::new(),
            origin_headers: false,
            settings: Vec::new(),
            dial_timeout: Duration::from_secs(10),
            query_timeout: Duration::from_secs(60),
            max_connections: 50,
            read_only: true,
        }
    }

    /// The host and port, for messages.
    pub(super) fn address(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.url.port_or_known_default().unwrap_or_default())
    }

    pub(super) fn validate(&self) -> Result<()> {
        if !matches!(self.url.scheme(), "http" | "https") {
            return Err(Error::input("The address of ClickHouse must begin with http:// or https://."));
        }
        match self.settings.iter().find(|(name, _)| RESERVED.contains(&name.as_str())) {
            Some((name, _)) => Err(Error::input(format!("`{name}` cannot be a custom setting. Remove it."))),
            None => Ok(()),
        }
    }

    /// Later ones win: the user and password, then the configured headers, then the identity's.
    pub(super) fn headers_for(&self, identity: &Identity) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers.iter().chain(&identity.0) {
            let invalid = || Error::input(format!("The HTTP header `{name}` has a character that no header may hold."));
            let mut value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| invalid())?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(name).map_err(|_| invalid())?, value);
        }
        // ClickHouse refuses a request that authenticates in two ways.
        let authenticated = ["authorization", "x-clickhouse-user"].iter().any(|name| headers.contains_key(*name));
        if !(authenticated || self.user.is_empty() && self.password.is_empty()) {
            let user = if self.user.is_empty() { "default" } else { &self.user };
            let by_certificate = headers.contains_key("x-clickhouse-ssl-certificate-auth");
            let (name, value) = match by_certificate {
                true => (HeaderName::from_static("x-clickhouse-user"), user.to_owned()),
                false => {
                    (AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", self.password))))
                }
            };
            let mut value = HeaderValue::try_from(value).map_err(|_| Error::input("The user name is not valid."))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    pub(super) fn transport(&self, idle_connections: usize) -> Result<reqwest::Client> {
        // A write is never sent twice, so a writer lets go of a connection before the least patient server does (3 s).
        let idle_timeout = Duration::from_secs(if self.read_only { 9 } else { 2 });
        let mut builder = reqwest::Client::builder()
            .connect_timeout(self.dial_timeout)
            .pool_idle_timeout(idle_timeout)
            .pool_max_idle_per_host(idle_connections)
            // A redirect would carry the configured headers to another host.
            .redirect(redirect::Policy::none())
            .no_proxy()
            .tls_built_in_root_certs(self.url.scheme() == "https" && self.tls.ca.is_none())
            .danger_accept_invalid_certs(self.tls.skip_verify);
        if let Some(ca) = &self.tls.ca {
            let authorities = Certificate::from_pem_bundle(ca.as_bytes()).unwrap_or_default();
            if authorities.is_empty() {
                return Err(Error::input("The CA certificate is not PEM text (-----BEGIN CERTIFICATE-----)."));
            }
            builder = authorities.into_iter().fold(builder, reqwest::ClientBuilder::add_root_certificate);
        }
        if let Some((certificate, key)) = &self.tls.client_certificate_and_key {
            builder = builder.identity(
                reqwest::Identity::from_pem(format!("{certificate}\n{key}").as_bytes()).map_err(|_| {
                    Error::input("The client certificate and its key must both be PEM text, and the key unencrypted.")
                })?,
            );
        }
        builder.build().map_err(|error| {
            Error::input(format!("The TLS settings cannot be used: {}.", super::failure::root_cause(&error)))
        })
    }
}
