//! Sends beacons at a steady rate, as a reverse proxy would. Each is sent until it gets 204.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) const SAMPLES_PER_BEACON: u64 = 3;

#[derive(Default)]
pub(crate) struct Tally {
    next: AtomicU64,
    pub(crate) stop: AtomicBool,
    pub(crate) answered: AtomicU64,
    /// Of the answered beacons' LCP, to show that the rows are theirs and not just as many.
    pub(crate) lcp_sum: AtomicU64,
    pub(crate) refused: AtomicU64,
}

pub(crate) fn start(port: u16, rate: u32, connections: usize, tally: &Arc<Tally>) -> JoinSet<()> {
    let started = Instant::now();
    (0..connections).map(|_| send(port, rate, started, Arc::clone(tally))).collect()
}

async fn send(port: u16, rate: u32, started: Instant, tally: Arc<Tally>) {
    let mut connection = None;
    while !tally.stop.load(Relaxed) {
        let number = tally.next.fetch_add(1, Relaxed);
        sleep_until(started + Duration::from_secs(number) / rate).await;
        let (request, lcp) = beacon(number);
        // One in a hundred is sent twice.
        for _ in 0..=u8::from(number.is_multiple_of(100)) {
            while !post(&mut connection, port, &request).await.is_ok_and(|stored| stored) {
                tally.refused.fetch_add(1, Relaxed);
                sleep(Duration::from_millis(100)).await;
            }
        }
        tally.answered.fetch_add(1, Relaxed);
        tally.lcp_sum.fetch_add(lcp, Relaxed);
    }
}

/// A page view from one of 40 routes, 24 countries, 3 device tiers and 4 networks, skewed like the sample data.
fn beacon(number: u64) -> (String, u64) {
    let mut random = SmallRng::seed_from_u64(number);
    let mut skewed = |count: u32| (random.random::<f64>().powi(3) * f64::from(count)) as usize;
    let (route, country) = (skewed(40), char::from(b'A' + skewed(24) as u8));
    let (tier, network) = (["mid", "high", "low"][skewed(3)], ["4g", "3g", "2g", "slow-2g"][skewed(4)]);
    let (lcp, inp, cls) = (400 + skewed(6000), 8 * skewed(80), skewed(400) as f64 / 1000.0);
    let body = format!(
        r#"{{"project_id":"bench","session_id":"s{}","id":"v{number}","page_path":"/area-{route}/{number}?from=home","#,
        number / 3
    ) + &format!(
        r#""device_tier":"{tier}","network":"{network}","lcp_ms":{lcp},"inp_ms":{inp},"cls":{cls}}}"#
    );
    let request = format!(
        "POST /rum/collect HTTP/1.1\r\nHost: localhost\r\nOrigin: https://shop.test\r\nContent-Type: text/plain\r\n\
         X-Forwarded-For: 2001:db8:{:x}::1\r\nCF-IPCountry: A{country}\r\nContent-Length: {}\r\n\r\n{body}",
        number / 3 % 65536,
        body.len()
    );
    (request, lcp as u64)
}

/// Whether the answer was 204. A full HTTP client would take more of the machine than the collector does.
async fn post(connection: &mut Option<BufReader<TcpStream>>, port: u16, request: &str) -> io::Result<bool> {
    let mut stream = match connection.take() {
        Some(stream) => stream,
        None => BufReader::new(TcpStream::connect(("127.0.0.1", port)).await?),
    };
    stream.write_all(request.as_bytes()).await?;
    let mut head = String::with_capacity(512);
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    if let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()) {
        stream.read_exact(&mut vec![0; length]).await?;
    }
    *connection = Some(stream);
    Ok(head.starts_with("HTTP/1.1 204"))
}
