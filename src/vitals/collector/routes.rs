//! The collector's three addresses.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use futures::TryStreamExt;
use tokio::sync::Semaphore;
use tower_http::cors::CorsLayer;

use super::beacon::{self, Page};
use super::intake::Intake;
use super::origin::{Proxies, RateLimit};
use super::refusal::Refusal;

/// Also the most that `navigator.sendBeacon` will send.
const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Only so many bodies above this size are read at once. Ordinary beacons never wait for them.
const SMALL_BODY_BYTES: usize = 8 << 10;
const MAX_LARGE_BODIES: usize = 128;

/// The address at the other end of the connection.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub(super) IpAddr);

struct Front {
    intake: Arc<Intake>,
    proxies: Proxies,
    rate_limit: RateLimit,
    large_bodies: Semaphore,
}

pub(super) fn router(intake: Arc<Intake>) -> Router {
    let settings = &intake.settings;
    let front = Front {
        proxies: Proxies::new(settings.trusted_proxies.clone(), settings.country_header.clone()),
        rate_limit: RateLimit::new(settings.rate_limit),
        large_bodies: Semaphore::new(MAX_LARGE_BODIES),
        intake,
    };
    // A beacon always goes with credentials, which rules out a wildcard. None is read, and no answer holds data.
    let cors = CorsLayer::very_permissive().max_age(Duration::from_secs(24 * 3600));
    Router::new()
        .route("/rum/collect", post(collect).layer(cors))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .with_state(Arc::new(front))
}

async fn collect(State(front): State<Arc<Front>>, Extension(peer): Extension<Peer>, request: Request) -> Response {
    let response = front.collect(peer, request).await.map(|()| StatusCode::NO_CONTENT).into_response();
    front.intake.metrics.beacons.get_or_create(&[("status", response.status().as_u16())]).inc();
    response
}

async fn health(State(front): State<Arc<Front>>) -> Result<&'static str, Refusal> {
    front.intake.is_available().then_some("ok\n").ok_or_else(Refusal::unavailable)
}

async fn metrics(State(front): State<Arc<Front>>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        front.intake.metrics.text(),
    )
}

impl Front {
    async fn collect(&self, Peer(peer): Peer, request: Request) -> Result<(), Refusal> {
        let (head, body) = request.into_parts();
        let origin = self.proxies.origin(peer, &head.headers);
        if !self.rate_limit.allows(origin.address, Instant::now()) {
            return Err(Refusal::busy("This address has sent more beacons than --rate-limit allows."));
        }
        let referrer = head.headers.get(header::REFERER).and_then(|value| value.to_str().ok());
        let page = Page::of_request(head.uri.query(), referrer)?;
        let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body did not arrive in time.");
        let body = tokio::time::timeout(BODY_TIMEOUT, self.read(body)).await.map_err(too_slow)??;
        let views = beacon::parse(&body, &page)?;
        drop(body);
        self.intake.accept(views, &origin.country).await
    }

    async fn read(&self, body: Body) -> Result<Vec<u8>, Refusal> {
        let too_large = || Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "A beacon may have at most 64 KiB.");
        // Closing on unread bytes resets the connection, and the sender would miss the answer. So a body that is only
        // somewhat too large is read and thrown away.
        let worth_reading = 16 * MAX_BODY_BYTES;
        if body.size_hint().lower() > worth_reading as u64 {
            return Err(too_large());
        }
        let broken = |_| Refusal::new(StatusCode::BAD_REQUEST, "The body was cut short.");
        let mut chunks = body.into_data_stream();
        let (mut bytes, mut length, mut permit) = (Vec::new(), 0, None);
        while length <= worth_reading
            && let Some(chunk) = chunks.try_next().await.map_err(broken)?
        {
            length += chunk.len();
            if length > SMALL_BODY_BYTES && permit.is_none() {
                permit = self.large_bodies.acquire().await.ok();
            }
            if length <= MAX_BODY_BYTES {
                bytes.extend_from_slice(&chunk);
            }
        }
        if length > MAX_BODY_BYTES { Err(too_large()) } else { Ok(bytes) }
    }
}
