//! The body of a reply, which ends well only if all of it came and no exception followed.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::client::Running;
use super::failure;
use super::table::{MAX_RESULT_BYTES, too_large};
use crate::error::{Error, Result};

/// ClickHouse cuts an exception's text at 16 KiB when it frames it, but older servers quote the whole query.
const TAIL_BYTES: usize = 512 << 10;

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    at: Instant,
    timeout: Duration,
}

impl Deadline {
    pub(super) fn after(timeout: Duration) -> Self {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        Self { at: Instant::now() + timeout.min(YEAR), timeout }
    }

    pub(super) async fn bound<T>(self, work: impl Future<Output = T>) -> Result<T> {
        timeout_at(self.at, work).await.map_err(|_| failure::timed_out(self.timeout))
    }
}

pub(super) struct Reply {
    response: reqwest::Response,
    deadline: Deadline,
    /// The last chunks, which hold at least `TAIL_BYTES` if that many came.
    tail: VecDeque<Bytes>,
    tail_bytes: usize,
    ended: bool,
    ahead: VecDeque<Result<Option<Bytes>>>,
    running: Running,
    connection: Option<OwnedSemaphorePermit>,
}

impl Reply {
    pub(super) fn new(
        response: reqwest::Response,
        deadline: Deadline,
        running: Running,
        connection: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self {
            response,
            deadline,
            tail: Default::default(),
            tail_bytes: 0,
            ended: false,
            ahead: VecDeque::new(),
            running,
            connection,
        }
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// `None` comes only at the end of a complete reply. Chunks before an error must not be used.
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        match self.ahead.pop_front() {
            Some(chunk) => chunk,
            None => self.receive().await,
        }
    }

    /// Keeps chunks for `chunk`, and says whether the reply ended within `limit` bytes. It may be cancelled.
    pub(super) async fn read_ahead(&mut self, mut limit: usize) -> bool {
        while limit > 0 {
            let chunk = self.receive().await;
            let length = chunk.as_ref().ok().and_then(|chunk| chunk.as_ref().map(Bytes::len));
            self.ahead.push_back(chunk);
            let Some(length) = length else { return true };
            limit = limit.saturating_sub(length);
        }
        false
    }

    async fn receive(&mut self) -> Result<Option<Bytes>> {
        let next = self.deadline.bound(self.response.chunk()).await?;
        if let Ok(Some(chunk)) = next {
            self.remember(chunk.clone());
            return Ok(Some(chunk));
        }
        (self.ended, self.connection) = (true, None);
        let exception = failure::trailing(&self.take_tail(), self.header("x-clickhouse-exception-tag"));
        self.running.finished_if(exception.is_some() || next.is_ok());
        match exception {
            Some(error) => Err(error),
            None => next.map_err(|_| failure::cut_short()),
        }
    }

    pub(super) async fn bytes(mut self) -> Result<Bytes> {
        let mut body = BytesMut::new();
        while let Some(chunk) = self.chunk().await? {
            if body.len() + chunk.len() > MAX_RESULT_BYTES {
                return Err(too_large());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }

    /// Data that cannot be decoded is usually the start of an exception, which then explains it better.
    pub(super) async fn explain(mut self, fault: Error) -> Error {
        let mut read = 0;
        while !(self.ended && self.ahead.is_empty()) && read < 4 * TAIL_BYTES {
            match self.chunk().await {
                Ok(Some(chunk)) => read += chunk.len(),
                Ok(None) => break,
                Err(error) => return error,
            }
        }
        fault
    }

    /// The end of the body of a reply that is known to be a refusal.
    pub(super) async fn refusal(mut self) -> Vec<u8> {
        self.running.finished_if(self.response.headers().contains_key("x-clickhouse-exception-code"));
        for _ in 0..4096 {
            match self.deadline.bound(self.response.chunk()).await {
                Ok(Ok(Some(chunk))) => self.remember(chunk),
                _ => break,
            }
        }
        self.take_tail()
    }

    fn remember(&mut self, chunk: Bytes) {
        self.tail_bytes += chunk.len();
        self.tail.push_back(chunk);
        while let Some(oldest) = self.tail.front().map(Bytes::len).filter(|len| self.tail_bytes - len >= TAIL_BYTES) {
            self.tail_bytes -= oldest;
            self.tail.pop_front();
        }
    }

    fn take_tail(&mut self) -> Vec<u8> {
        self.tail_bytes = 0;
        Vec::from(std::mem::take(&mut self.tail)).concat()
    }
}
