//! Sending a statement, and taking it back when nobody waits for it any more.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, USER_AGENT};
use reqwest::multipart::{Form, Part};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::reply::{Deadline, Reply};
use super::{Connection, Identity, Server, Statement, describe, failure, ipc, rows, server, text};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::quote;

/// UNKNOWN_SETTING, READONLY and SETTING_CONSTRAINT_VIOLATION: what is remembered of the server may be out of date.
const SETTING_CODES: [u32; 3] = [115, 164, 452];
/// The default of `http_max_field_value_size`.
const MAX_FORM_FIELD_BYTES: usize = 128 << 10;

#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    pub(super) session: Arc<Session>,
}

/// What all the identities of a connection share.
struct Transport {
    connection: Connection,
    pooled: reqwest::Client,
    /// For a second attempt, which must not meet another connection that the server has closed.
    unpooled: OnceLock<Result<reqwest::Client>>,
    connections: Arc<Semaphore>,
}

/// What belongs to one identity.
pub(super) struct Session {
    headers: HeaderMap,
    pub(super) server: server::Memory,
    pub(super) descriptions: describe::Memory,
}

impl Session {
    fn new(connection: &Connection, identity: &Identity) -> Result<Arc<Self>> {
        let headers = connection.headers_for(identity)?;
        Ok(Arc::new(Self { headers, server: Default::default(), descriptions: Default::default() }))
    }
}

impl Client {
    pub fn new(connection: Connection) -> Result<Self> {
        connection.validate()?;
        let limit = connection.max_connections.clamp(1, 10_000);
        let session = Session::new(&connection, &Identity::default())?;
        let (pooled, connections) = (connection.transport(limit)?, Arc::new(Semaphore::new(limit)));
        Ok(Self {
            transport: Arc::new(Transport { connection, pooled, unpooled: OnceLock::new(), connections }),
            session,
        })
    }

    /// A client that shares this one's connections and nothing that it has learned.
    pub fn with_identity(&self, identity: &Identity) -> Result<Self> {
        Ok(Self { transport: self.transport.clone(), session: Session::new(&self.transport.connection, identity)? })
    }

    /// The server's host and port.
    pub fn address(&self) -> String {
        self.transport.connection.address()
    }

    /// As configured, so empty for the user's default. [`Server::database`] is never empty.
    pub fn database(&self) -> &str {
        &self.transport.connection.database
    }

    /// Reads columns by name, as ClickHouse writes them in JSON, except that 64-bit integers are always numbers.
    /// NaN and infinities are null.
    pub async fn rows<T: DeserializeOwned>(&self, statement: Statement) -> Result<Vec<T>> {
        rows::decode(&self.bytes(statement, rows::FORMAT).await?)
    }

    pub async fn bytes(&self, statement: Statement, format: &str) -> Result<Bytes> {
        self.open(&statement, Some(format)).await?.bytes().await
    }

    pub async fn execute(&self, statement: Statement) -> Result<()> {
        self.open(&statement, None).await?.bytes().await.map(drop)
    }

    pub(super) async fn open(&self, statement: &Statement, format: Option<&str>) -> Result<Reply> {
        if self.transport.connection.read_only {
            text::require_read_only(&statement.sql)?;
        }
        text::limit_nesting(&statement.sql)?;
        if !statement.externals.is_empty() && statement.sql.len() > MAX_FORM_FIELD_BYTES {
            return Err(Error::limit("A query that carries its own tables may be at most 128 KiB."));
        }
        let server = self.server().await?;
        let reply = self.send(statement, format, Some(&server)).await;
        if matches!(reply, Err(Error { kind: ErrorKind::Server(code), .. }) if SETTING_CODES.contains(&code)) {
            let renewed = self.ping().await?;
            if self.parameters(statement, Some(&renewed)) != self.parameters(statement, Some(&server)) {
                return self.send(statement, format, Some(&renewed)).await;
            }
        }
        reply
    }

    /// Without a `server`, the statement is one of this module's own: it carries no wish and waits for no connection.
    pub(super) async fn send(
        &self,
        statement: &Statement,
        format: Option<&str>,
        server: Option<&Server>,
    ) -> Result<Reply> {
        let Transport { connection, pooled, unpooled, connections } = &*self.transport;
        let deadline = Deadline::after(statement.timeout.unwrap_or(connection.query_timeout));
        let permit = match server {
            Some(_) => deadline.bound(connections.clone().acquire_owned()).await?.ok(),
            None => None,
        };
        let mut parameters = self.parameters(statement, server);
        parameters.extend(format.map(|format| ("default_format", format.to_owned())));
        // The server's query cache is for panels. It would make what is read of its state stale, or refuse to read it.
        if format != Some(ipc::FORMAT) && server.is_some_and(|server| server.may_set(server::QUERY_CACHE)) {
            parameters.insert(server::QUERY_CACHE, "0".to_owned());
        }

        let (mut http, mut may_retry) = (pooled, connection.read_only || server.is_none());
        loop {
            let id = format!("rollhouse-{}-{}", statement.purpose, Uuid::new_v4());
            let request = self.request(http, statement).query(&parameters).query(&[("query_id", &id)]);
            let mut running = Running(server.map(|_| (self.clone(), id)));
            let response = match deadline.bound(request.send()).await? {
                Ok(response) => response,
                Err(error) if may_retry && error.is_request() && !error.is_connect() => {
                    http = unpooled.get_or_init(|| connection.transport(0)).as_ref().map_err(Error::clone)?;
                    may_retry = false;
                    continue;
                }
                Err(error) => {
                    running.finished_if(error.is_connect() || error.is_builder());
                    return Err(failure::unanswered(error, connection));
                }
            };
            let status = response.status();
            let reply = Reply::new(response, deadline, running, permit);
            return match status == reqwest::StatusCode::OK && reply.header("x-clickhouse-exception-code").is_none() {
                true => Ok(reply),
                false => Err(failure::refused(status, &reply.refusal().await, connection)),
            };
        }
    }

    /// Later ones win: wishes, the connection's settings, what the statement requires, and `readonly`.
    fn parameters<'a>(&'a self, statement: &'a Statement, server: Option<&Server>) -> BTreeMap<&'a str, String> {
        let connection = &self.transport.connection;
        let borrow = |(name, value): &'a (String, String)| (name.as_str(), value.clone());
        let mut parameters = BTreeMap::from([
            ("cancel_http_readonly_queries_on_client_close", "1".to_owned()),
            // The HTTP client takes 100 headers, and a long query would send more.
            ("send_progress_in_http_headers", "0".to_owned()),
            ("log_comment", statement.origin.comment()),
            ("database", connection.database.clone()),
        ]);
        parameters.retain(|_, value| !value.is_empty());
        parameters.extend(statement.wishes.iter().map(borrow));
        parameters.retain(|&name, _| name == "database" || server.is_some_and(|server| server.may_set(name)));
        parameters.extend(connection.settings.iter().chain(&statement.parameters).map(borrow));
        // Level 2 forbids writes and still lets a query choose its settings. A user at level 1 may not even ask for it.
        if connection.read_only && server.is_some_and(|server| server.readonly == 0) {
            parameters.insert("readonly", "2".to_owned());
        }
        parameters
    }

    fn request(&self, http: &reqwest::Client, statement: &Statement) -> reqwest::RequestBuilder {
        let agent = concat!("rollhouse/", env!("CARGO_PKG_VERSION"));
        let agent = match statement.origin.comment() {
            comment if comment.is_empty() => agent.to_owned(),
            comment => format!("{agent} ({comment})"),
        };
        let url = self.transport.connection.url.clone();
        let mut request = http.post(url).header(USER_AGENT, agent);
        if self.transport.connection.origin_headers {
            request = statement.origin.headers().fold(request, |request, (name, value)| request.header(name, value));
        }
        let request = request.headers(self.session.headers.clone());
        if let Some(data) = &statement.data {
            // ClickHouse refuses a POST that states no length, and an empty body would state none.
            request.query(&[("query", &statement.sql)]).header("content-length", data.len()).body(data.clone())
        } else if statement.externals.is_empty() {
            request.body(statement.sql.clone())
        } else {
            let form = Form::new().text("query", statement.sql.clone());
            request.multipart(statement.externals.iter().fold(form, |form, (name, rows)| {
                form.part(name.clone(), Part::stream(rows.clone()).file_name(name.clone()))
            }))
        }
    }

    /// Closing the connection is not enough: the server notices only when it next writes, unless a setting that a
    /// read-only user cannot choose tells it to look.
    async fn kill(self, id: String) {
        let sql = format!("KILL QUERY WHERE query_id = {} ASYNC", quote::string(&id));
        let statement = Statement::new(sql).purpose("cancel").timeout(Duration::from_secs(5));
        // The first attempt can overtake the query on its way to the server.
        for wait in [Duration::ZERO, Duration::from_secs(1)] {
            tokio::time::sleep(wait).await;
            let killed = async { self.send(&statement, Some("TabSeparated"), None).await?.bytes().await };
            if killed.await.is_ok_and(|rows| !rows.is_empty()) {
                break;
            }
        }
    }
}

/// Kills its query when dropped, unless the query is known to have ended.
pub(super) struct Running(Option<(Client, String)>);

impl Running {
    pub(super) fn finished_if(&mut self, ended: bool) {
        self.0.take_if(|_| ended);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let (Some((client, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(client.kill(id));
        }
    }
}
