//! What the server is and what this user may ask of it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::failure::{LOGIN_CODES, unreadable};
use super::{Client, Statement, rows};
use crate::error::{Error, ErrorKind, Result};

const REMEMBER_FOR: Duration = Duration::from_secs(60);
pub(super) const QUERY_CACHE: &str = "use_query_cache";
/// QUERY_CACHE_USED_WITH_NONDETERMINISTIC_FUNCTIONS, _WITH_SYSTEM_TABLE and _WITH_NON_THROW_OVERFLOW_MODE.
const QUERY_CACHE_CODES: [u32; 3] = [704, 719, 731];
const BASICS: &str = "version() AS version, timezone() AS timezone, currentUser() AS user, \
    currentDatabase() AS database, toUInt8(getSetting('readonly')) AS level";
const SETTINGS: &str = "groupArrayIf(name, NOT readonly AND min IS NULL AND max IS NULL) AS changeable, \
    CAST(groupArrayIf((name, value), changed), 'Map(String, String)') AS settings FROM system.settings";

#[derive(Debug, Deserialize)]
pub struct Server {
    pub version: String,
    pub timezone: String,
    pub user: String,
    /// The database in which unqualified names are looked up.
    pub database: String,
    /// The user's own `readonly` setting.
    #[serde(rename = "level")]
    pub readonly: u8,
    /// The settings that the user's profile or the connection changes. `None` if they cannot be read.
    pub settings: Option<BTreeMap<String, String>>,
    #[serde(default)]
    changeable: HashSet<Box<str>>,
}

impl Server {
    pub fn is_at_least(&self, year: u32, month: u32) -> bool {
        self.version.split('.').map_while(|part| part.parse::<u32>().ok()).take(2).ge([year, month])
    }

    pub fn may_set(&self, setting: &str) -> bool {
        self.changeable.contains(setting)
    }

    /// A setting can end a read or a result early without an error, so a reply proves nothing.
    pub fn may_cut_short(&self) -> bool {
        self.settings.as_ref().is_none_or(|settings| {
            settings.iter().any(|(name, value)| match name.as_str() {
                "limit" | "offset" | "skip_unavailable_shards" => value != "0",
                name => name.contains("overflow_mode") && value != "throw",
            })
        })
    }
}

#[derive(Default)]
pub(super) struct Memory {
    known: parking_lot::Mutex<Option<(Arc<Server>, Instant)>>,
    /// Held while asking. It keeps the last failure, for those who waited on that attempt.
    asking: tokio::sync::Mutex<Option<(Error, Instant)>>,
}

impl Memory {
    pub(super) fn forget(&self) {
        *self.known.lock() = None;
    }

    fn younger_than(&self, age: Duration) -> Option<Arc<Server>> {
        self.known.lock().as_ref().filter(|(_, at)| at.elapsed() < age).map(|(server, _)| server.clone())
    }
}

impl Client {
    /// Remembered for a minute. A client in use renews it in the background, so that no query waits for it.
    pub async fn server(&self) -> Result<Arc<Server>> {
        let memory = &self.session.server;
        if let Some(server) = memory.younger_than(REMEMBER_FOR / 2) {
            return Ok(server);
        }
        let Some(server) = memory.younger_than(REMEMBER_FOR) else { return self.renew_server().await };
        if memory.asking.try_lock().is_ok() {
            let client = self.clone();
            tokio::spawn(async move { client.renew_server().await });
        }
        Ok(server)
    }

    /// Asks the server now, as a health check must.
    pub async fn ping(&self) -> Result<Arc<Server>> {
        self.session.server.forget();
        self.renew_server().await
    }

    async fn renew_server(&self) -> Result<Arc<Server>> {
        let (memory, began) = (&self.session.server, Instant::now());
        let mut failure = memory.asking.lock().await;
        if let Some(server) = memory.younger_than(REMEMBER_FOR / 2) {
            return Ok(server);
        }
        if let Some((error, _)) = failure.as_ref().filter(|(_, at)| *at > began) {
            return Err(error.clone());
        }
        let server = self.probe().await;
        match &server {
            Ok(server) => *memory.known.lock() = Some((server.clone(), Instant::now())),
            Err(error) => *failure = Some((error.clone(), Instant::now())),
        }
        server
    }

    /// The user's settings are not known yet, and can forbid this very read.
    async fn probe(&self) -> Result<Arc<Server>> {
        let full = Statement::new(format!("SELECT {BASICS}, {SETTINGS}")).purpose("server");
        let mut outcome = self.ask(&full).await;
        // By default, the server's query cache refuses to read a system table.
        if matches!(outcome, Err(Error { kind: ErrorKind::Server(code), .. }) if QUERY_CACHE_CODES.contains(&code)) {
            outcome = self.ask(&full.clone().require(QUERY_CACHE, 0)).await;
            if let Ok(Server { settings: Some(settings), .. }) = &mut outcome {
                settings.insert(QUERY_CACHE.to_owned(), "1".to_owned());
            }
        }
        // So can a tight limit on rows or bytes.
        if matches!(outcome, Err(Error { kind: ErrorKind::Server(code), .. }) if !LOGIN_CODES.contains(&code)) {
            outcome = self.ask(&full.with_sql(format!("SELECT {BASICS}"))).await;
        }
        outcome.map(Arc::new)
    }

    async fn ask(&self, statement: &Statement) -> Result<Server> {
        let body = self.send(statement, Some(rows::FORMAT), None).await?.bytes().await?;
        rows::decode(&body)?.pop().ok_or_else(|| unreadable("it does not name the server's version"))
    }
}
