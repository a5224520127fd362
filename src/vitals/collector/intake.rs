//! From views to rows on disk. The beacons that arrive during one write share the next.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::{Condvar, Mutex};
use tokio::sync::{mpsc, watch};

use super::Settings;
use super::beacon::View;
use super::caps::Caps;
use super::metrics::Metrics;
use super::refusal::Refusal;
use super::seen::Seen;
use super::spool::Batch;

/// The order of a row's fields.
pub(super) const COLUMNS: &str = "ts, project, metric, route, device_tier, network, country, session, id, value";

/// An insert makes a part in each of 16 tables, so few large ones cost far less than many small ones.
const BATCH_INTERVAL: Duration = Duration::from_secs(2);
/// On a fast disk, flushing for every beacon or two would take more CPU than reading them.
const WRITE_PAUSE: Duration = Duration::from_millis(1);
const FULL_BATCH_BYTES: usize = 14 << 20;
const MAX_UNWRITTEN_BYTES: usize = 4 << 20;
const MAX_BACKLOG_BYTES: i64 = 256 << 20;

pub(super) struct Intake {
    pub(super) settings: Settings,
    pub(super) metrics: Metrics,
    state: Mutex<State>,
    work: Condvar,
    /// How many writes are on disk, or `None` once no more will be.
    written: watch::Sender<Option<u64>>,
    /// What was stored before this process started has been recalled.
    recalled: AtomicBool,
}

struct State {
    seen: Seen,
    caps: Caps,
    rows: Vec<u8>,
    /// The write that `rows` will be part of.
    next_write: u64,
    awaited: bool,
    closed: bool,
}

impl Intake {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        let caps = settings.caps();
        let state =
            State { seen: Seen::default(), caps, rows: Vec::new(), next_write: 1, awaited: false, closed: false };
        Arc::new(Self {
            settings,
            metrics: Metrics::new(),
            state: Mutex::new(state),
            work: Condvar::new(),
            written: watch::Sender::new(Some(0)),
            recalled: AtomicBool::new(false),
        })
    }

    pub(super) fn is_available(&self) -> bool {
        self.has_recalled() && self.metrics.clickhouse_up.get() == 1
    }

    pub(super) fn has_recalled(&self) -> bool {
        self.recalled.load(Ordering::Acquire)
    }

    pub(super) fn remember_ids(&self, ids: impl Iterator<Item = u64>) {
        let mut state = self.state.lock();
        ids.for_each(|id| _ = state.seen.insert(id));
    }

    /// The last step of recalling, which opens the intake.
    pub(super) fn set_caps(&self, caps: Caps) {
        self.state.lock().caps = caps;
        self.recalled.store(true, Ordering::Release);
    }

    /// Returns when every sample that counts is on disk. A repeat waits too, as its first report may not be there yet.
    pub(super) async fn accept(&self, views: Vec<View>, country: &str) -> Result<(), Refusal> {
        let write = self.add(views, country)?;
        let mut written = self.written.subscribe();
        let stored = written.wait_for(|written| written.is_none_or(|count| count >= write)).await;
        stored.ok().and_then(|count| *count).map(|_| ()).ok_or_else(Refusal::unavailable)
    }

    fn add(&self, views: Vec<View>, country: &str) -> Result<u64, Refusal> {
        let Settings { projects, sample_rate, .. } = &self.settings;
        if let Some(view) = views.iter().find(|view| !projects.is_empty() && !projects.contains(&view.project)) {
            let message = format!("The project {:?} is not among this collector's --project.", view.project);
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        let now = jiff::Timestamp::now().as_second();
        let state = &mut *self.state.lock();
        if state.closed || !self.is_available() {
            return Err(Refusal::unavailable());
        }
        if state.rows.len() > MAX_UNWRITTEN_BYTES || self.metrics.backlog_bytes.get() > MAX_BACKLOG_BYTES {
            return Err(Refusal::busy("Beacons are arriving faster than they can be stored."));
        }
        for mut view in views {
            let reported = view.samples.len() as u64;
            if !is_sampled(view.session, *sample_rate) {
                self.metrics.sampled_out.inc_by(reported);
                continue;
            }
            view.samples.retain(|sample| state.seen.insert(sample.id));
            let new = view.samples.len() as u64;
            self.metrics.accepted.inc_by(new);
            self.metrics.repeated.inc_by(reported - new);
            if new > 0 && state.caps.apply(&mut view) {
                self.metrics.capped.inc_by(new);
            }
            let View { project, route, device_tier, network, session, samples } = &view;
            for sample in samples {
                let (metric, id, value) = (sample.metric, sample.id, sample.value);
                let row = (now, project, metric, route, device_tier, network, country, session, id, value);
                serde_json::to_writer(&mut state.rows, &row).expect("writing to memory cannot fail");
                state.rows.push(b'\n');
            }
        }
        state.awaited = true;
        self.work.notify_one();
        Ok(state.next_write)
    }

    /// Lets [`Self::write_batches`] finish with what it has.
    pub(super) fn close(&self) {
        self.state.lock().closed = true;
        self.work.notify_one();
    }

    /// Blocks until the intake is closed or the disk fails, and hands each finished batch to `finished`.
    pub(super) fn write_batches(&self, folder: &Path, finished: &mpsc::UnboundedSender<Batch>) -> io::Result<()> {
        let mut open = None;
        let result = self.write_until_closed(folder, &mut open, finished);
        if result.is_err() {
            self.close();
            self.written.send_replace(None);
        }
        open.into_iter().for_each(|batch| self.finish(batch, finished));
        result
    }

    fn write_until_closed(
        &self,
        folder: &Path,
        open: &mut Option<Batch>,
        finished: &mpsc::UnboundedSender<Batch>,
    ) -> io::Result<()> {
        let mut rows = Vec::new();
        let mut due = Instant::now();
        loop {
            let (write, closed) = self.take_rows(&mut rows);
            if !rows.is_empty() {
                let batch = match open {
                    Some(batch) => batch,
                    None => open.insert(Batch::create(folder)?),
                };
                batch.append(&rows)?;
            }
            self.written.send_replace(Some(write));
            // While ClickHouse works on one batch, the next keeps growing.
            let is_wanted = Instant::now() >= due && self.metrics.backlog_bytes.get() == 0;
            if let Some(batch) = open.take_if(|batch| is_wanted || batch.bytes() >= FULL_BATCH_BYTES) {
                self.finish(batch, finished);
                due = Instant::now() + BATCH_INTERVAL;
            }
            if closed {
                return Ok(());
            }
            std::thread::sleep(WRITE_PAUSE);
        }
    }

    /// Waits a little for rows. Gives the number of their write, and whether they are the last.
    fn take_rows(&self, rows: &mut Vec<u8>) -> (u64, bool) {
        let mut state = self.state.lock();
        self.work.wait_while_for(&mut state, |state| !state.awaited && !state.closed, BATCH_INTERVAL / 20);
        rows.clear();
        std::mem::swap(rows, &mut state.rows);
        state.awaited = false;
        state.next_write += 1;
        (state.next_write - 1, state.closed)
    }

    pub(super) fn finish(&self, batch: Batch, finished: &mpsc::UnboundedSender<Batch>) {
        self.metrics.backlog_bytes.inc_by(batch.bytes() as i64);
        // With no receiver the batch stays on disk for the next start.
        _ = finished.send(batch);
    }
}

/// A session that one rate keeps is kept by every higher rate, and by every collector.
fn is_sampled(session: u64, rate: f64) -> bool {
    session as f64 <= rate * u64::MAX as f64
}
