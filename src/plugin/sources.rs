//! One engine for each organisation, data source, version of its settings and forwarded identity.
//!
//! An engine holds cached answers and proofs of coverage, so whatever could change what a query may see is in its key.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use grafana_plugin_sdk::pluginv2::{DataSourceInstanceSettings, PluginContext};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::caller::Caller;
use super::settings::Settings;
use super::status::Tally;
use crate::clickhouse::{Client, Identity};
use crate::engine::{Allowance, Engine};
use crate::error::{Error, Result};

/// Running or waiting for a connection, in one data source.
const MAX_QUERIES: usize = 2_000;
const MAX_SOURCES: usize = 1_000;
const MAX_IDENTITIES: usize = 64;
const SOURCE_IDLE: Duration = Duration::from_secs(24 * 3600);
const IDENTITY_IDLE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub(super) struct Sources(Mutex<Recent<(i64, i64, String), Arc<Source>>>);

pub(super) struct Source {
    saved: DataSourceInstanceSettings,
    settings: Arc<Settings>,
    client: Client,
    allowance: Allowance,
    engines: Mutex<Recent<Identity, Engine>>,
    queries: Arc<Semaphore>,
    tally: Arc<Tally>,
}

/// The right to run one query.
pub(super) struct Lease {
    pub(super) engine: Engine,
    pub(super) settings: Arc<Settings>,
    pub(super) tally: Arc<Tally>,
    _permit: OwnedSemaphorePermit,
}

impl Sources {
    /// New settings replace the old. Queries that are running finish under those that they began with.
    pub(super) fn get(&self, context: &PluginContext) -> Result<Arc<Source>> {
        let saved = context.data_source_instance_settings.as_ref();
        let saved = saved.ok_or_else(|| Error::input("The request names no data source."))?;
        let key = (context.org_id, saved.id, saved.uid.clone());
        let mut sources = self.0.lock();
        if let Some(source) = sources.get(&key).filter(|source| source.saved == *saved) {
            return Ok(source);
        }
        sources.0.remove(&key);
        let settings = Arc::new(Settings::read(&saved.json_data, &saved.decrypted_secure_json_data)?);
        let source = Arc::new(Source {
            saved: saved.clone(),
            client: Client::new(settings.connection.clone())?,
            allowance: settings.engine.clone().into(),
            settings,
            engines: Mutex::default(),
            queries: Arc::new(Semaphore::new(MAX_QUERIES)),
            tally: Arc::default(),
        });
        Ok(sources.insert(key, source, MAX_SOURCES))
    }

    pub(super) fn is_busy(&self) -> bool {
        self.0.lock().0.values().any(|(source, _)| source.queries.available_permits() < MAX_QUERIES)
    }

    /// The engine of each data source's own user, with its organisation and uid. It does not count as a use.
    pub(super) fn engines(&self) -> Vec<(i64, String, Engine)> {
        let own = |source: &Source| source.engines.lock().0.get(&Identity::default()).map(|(engine, _)| engine.clone());
        self.0
            .lock()
            .0
            .iter()
            .filter_map(|((org, _, uid), (source, _))| Some((*org, uid.clone(), own(source)?)))
            .collect()
    }

    pub(super) fn clear(&self) {
        self.0.lock().0.clear();
    }

    /// Grafana never says that a data source was deleted or a user has left.
    pub(super) async fn drop_idle_forever(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            self.0.lock().0.retain(|_, (source, used)| {
                source
                    .engines
                    .lock()
                    .0
                    .retain(|identity, (_, used)| identity.0.is_empty() || used.elapsed() < IDENTITY_IDLE);
                used.elapsed() < SOURCE_IDLE
            });
        }
    }
}

impl Source {
    pub(super) fn lease(&self, caller: &Caller) -> Result<Lease> {
        let permit = self.queries.clone().try_acquire_owned().map_err(|_| {
            Error::limit(format!("This data source already has {MAX_QUERIES} queries running or waiting. Try again."))
        })?;
        let identity = caller.identity(&self.settings.forwarding)?;
        let mut engines = self.engines.lock();
        let engine = match engines.get(&identity) {
            Some(engine) => engine,
            None => {
                let engine = Engine::new(self.client.with_identity(&identity)?, self.allowance.clone());
                engines.insert(identity, engine, MAX_IDENTITIES)
            }
        };
        Ok(Lease { engine, settings: self.settings.clone(), tally: self.tally.clone(), _permit: permit })
    }
}

/// Values with the time of their last use.
struct Recent<K, V>(HashMap<K, (V, Instant)>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Eq + Hash, V: Clone> Recent<K, V> {
    fn get(&mut self, key: &K) -> Option<V> {
        let (value, used) = self.0.get_mut(key)?;
        *used = Instant::now();
        Some(value.clone())
    }

    /// Makes room by dropping what was used longest ago.
    fn insert(&mut self, key: K, value: V, capacity: usize) -> V {
        if self.0.len() >= capacity {
            let oldest = self.0.values().map(|(_, used)| *used).min();
            self.0.retain(|_, (_, used)| Some(*used) != oldest);
        }
        self.0.insert(key, (value.clone(), Instant::now()));
        value
    }
}
