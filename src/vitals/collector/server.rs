//! Accepting connections, within bounds on their number, their memory and their patience.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::routes::Peer;

/// Below the usual limit of 1,024 open files. Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 900;
/// The last places serve one request each, so that idle connections cannot hold them all.
const SINGLE_USE_CONNECTIONS: usize = 200;
const MAX_HEAD_BYTES: usize = 32 << 10;
/// Also how long a connection may idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(20);
const GRACE: Duration = Duration::from_secs(5);

/// Serves until `stop`, then lets the requests under way finish.
pub(super) async fn serve(listener: TcpListener, router: Router, stop: impl Future<Output = ()>) {
    let connections = GracefulShutdown::new();
    tokio::select! {
        () = accept(listener, router, &connections) => {}
        () = stop => {}
    }
    _ = tokio::time::timeout(GRACE, connections.shutdown()).await;
}

async fn accept(listener: TcpListener, router: Router, connections: &GracefulShutdown) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("A connection could not be accepted: {error}.");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let routes = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(Peer(peer.ip()));
            routes.call(request)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .keep_alive(places.available_permits() >= SINGLE_USE_CONNECTIONS)
            // A page that is closing may hang up without waiting for the answer.
            .half_close(true)
            .serve_connection(TokioIo::new(stream), service);
        let connection = connections.watch(connection);
        tokio::spawn(async move {
            _ = connection.await;
            drop(place);
        });
    }
}
