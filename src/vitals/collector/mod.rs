//! The collector, which takes browsers' beacons and inserts them in batches.
//!
//! ```text
//! server -> routes -> beacon -> intake (sampling, seen, caps) -> spool -> writer -> ClickHouse
//! ```
//!
//! A beacon is answered when its rows are in the spool, on disk. Waiting for the insert instead would hold a
//! connection open for every beacon of the last few seconds.

mod beacon;
mod caps;
mod intake;
mod metrics;
mod origin;
mod refusal;
mod route;
mod routes;
mod seen;
mod server;
mod spool;
mod writer;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderName;
use ipnet::IpNet;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use self::caps::Caps;
use self::intake::Intake;
use self::spool::Batch;
use self::writer::Writer;
use super::hint_at_init;
use crate::clickhouse::Client;
use crate::error::{Error, ErrorKind, Result};

/// With the server's grace, below the 30 seconds after which service managers commonly kill.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Settings {
    pub spool: PathBuf,
    /// The projects that may report. Empty for any.
    pub projects: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub country_header: HeaderName,
    /// The share of sessions to keep.
    pub sample_rate: f64,
    /// Beacons a second from one address. Zero for no limit.
    pub rate_limit: u32,
    /// For each project.
    pub max_routes: usize,
}

impl Settings {
    fn caps(&self) -> Caps {
        Caps::new(self.max_routes, &self.projects)
    }
}

pub struct Collector {
    intake: Arc<Intake>,
    writer: Writer,
    batches: mpsc::UnboundedSender<Batch>,
}

impl Collector {
    /// Inserts what an earlier run left in the spool. If ClickHouse cannot be reached, that is put off until it can;
    /// any other failure is taken for a mistake in the set-up.
    pub async fn start(client: Client, settings: Settings) -> Result<Self> {
        let left = Batch::adopt_all(&settings.spool).map_err(|error| spool_error(&settings.spool, &error))?;
        let intake = Intake::new(settings);
        let (batches, receiver) = mpsc::unbounded_channel();
        left.into_iter().for_each(|batch| intake.finish(batch, &batches));
        let mut writer = Writer::new(client, Arc::clone(&intake), receiver);
        match writer.catch_up().await {
            Err(error) if !matches!(error.kind, ErrorKind::Connection | ErrorKind::Timeout) => Err(hint_at_init(error)),
            result => {
                writer.note(result);
                Ok(Self { intake, writer, batches })
            }
        }
    }

    /// Serves until `stop`, then inserts what is left.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { intake, writer, batches } = self;
        let inserting = tokio::spawn(writer.run());
        let (alive, died) = oneshot::channel::<()>();
        let spooling = tokio::task::spawn_blocking({
            let intake = Arc::clone(&intake);
            move || {
                let _alive = alive;
                intake.write_batches(&intake.settings.spool, &batches)
            }
        });
        let stop = async {
            tokio::select! {
                () = stop => {}
                _ = died => {}
            }
        };
        server::serve(listener, routes::router(Arc::clone(&intake)), stop).await;

        intake.close();
        let spooled = spooling.await.map_err(|error| Error::internal(error.to_string()))?;
        let drained = tokio::time::timeout(DRAIN_TIMEOUT, inserting).await.is_ok_and(|joined| joined.is_ok());
        let spool = &intake.settings.spool;
        spooled.map_err(|error| spool_error(spool, &error))?;
        if drained {
            return Ok(());
        }
        let message = format!(
            "ClickHouse has not taken the last beacons. They stay in {}, and the next start inserts them.",
            spool.display()
        );
        Err(Error::new(ErrorKind::Connection, message))
    }
}

fn spool_error(folder: &Path, error: &io::Error) -> Error {
    Error::input(format!("The spool in {} cannot be used: {error}. See --spool.", folder.display()))
}
