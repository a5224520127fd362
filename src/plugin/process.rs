//! The life of the process under hashicorp/go-plugin: handshake, logs, and the ways it ends.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{Ready, ready};
use grafana_plugin_sdk::pluginv2::diagnostics_server::DiagnosticsServer;
use grafana_plugin_sdk::pluginv2::resource_server::ResourceServer;
use tokio_util::sync::CancellationToken;
use tonic::codec::ProstCodec;
use tonic::server::{Grpc, UnaryService};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::Router;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

use super::service::{MAX_REQUEST_BYTES, Plugin};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Grafana kills a plugin 2 s after asking it to stop.
const TIME_TO_CANCEL_QUERIES: Duration = Duration::from_millis(500);

/// Serves Grafana until it says to stop, or dies.
pub fn run() -> ExitCode {
    let logs = grafana_plugin_sdk::backend::layer().log_internal_errors(false);
    tracing_subscriber::registry().with(logs).with(LevelFilter::INFO).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));

    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(8 << 20)
        .enable_all()
        .build();
    let outcome = runtime.map_err(Failure::from).and_then(|runtime| {
        let outcome = runtime.block_on(serve());
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("The plugin cannot serve: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn serve() -> Result<(), Failure> {
    let stop = CancellationToken::new();
    let plugin = Arc::new(Plugin::new(stop.clone()));
    let (mut reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status("plugin", tonic_health::ServingStatus::Serving).await;
    let shutdown = Shutdown(stop.clone());
    let querier = plugin.clone();
    let query_data =
        |body: axum::body::Body| async move { querier.query_data(body).await.map_err(tonic::Status::into_http) };
    let routes = Routes::new(health)
        .add_service(ResourceServer::from_arc(plugin.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(DiagnosticsServer::from_arc(plugin.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .into_axum_router()
        .route("/pluginv2.Data/QueryData", axum::routing::post(query_data))
        .route(
            "/plugin.GRPCController/Shutdown",
            axum::routing::post(|request: axum::extract::Request| async move {
                Grpc::new(ProstCodec::default()).unary(shutdown, request).await
            }),
        );

    let end = async {
        tokio::select! {
            () = stop.cancelled() => {}
            () = grafana_gone() => {}
            () = plugin.sources.drop_idle_forever() => {}
        }
        // Queries in flight end now, and their KILLs need a moment to leave.
        let busy = plugin.sources.is_busy();
        stop.cancel();
        plugin.sources.clear();
        tokio::time::sleep(if busy { TIME_TO_CANCEL_QUERIES } else { TIME_TO_CANCEL_QUERIES / 10 }).await;
    };
    tokio::select! {
        outcome = listen(Server::builder().add_routes(routes.into())) => outcome,
        () = end => Ok(()),
    }
}

#[derive(Clone)]
struct Shutdown(CancellationToken);

impl UnaryService<()> for Shutdown {
    type Response = ();
    type Future = Ready<tonic::Result<tonic::Response<()>>>;

    fn call(&mut self, _: tonic::Request<()>) -> Self::Future {
        self.0.cancel();
        ready(Ok(tonic::Response::new(())))
    }
}

/// Nothing authenticates a caller, so only this user may reach the socket.
#[cfg(unix)]
async fn listen(router: Router) -> Result<(), Failure> {
    use std::os::unix::fs::PermissionsExt;

    let private = std::fs::Permissions::from_mode(0o700);
    let directory = tempfile::Builder::new().prefix("rollhouse").permissions(private).tempdir()?;
    let path = directory.path().join("grpc");
    let listener = tokio::net::UnixListener::bind(&path)?;
    println!("1|2|unix|{}|grpc", path.display());
    Ok(router.serve_with_incoming(tokio_stream::wrappers::UnixListenerStream::new(listener)).await?)
}

#[cfg(not(unix))]
async fn listen(router: Router) -> Result<(), Failure> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("1|2|tcp|{}|grpc", listener.local_addr()?);
    Ok(router.serve_with_incoming(tonic::transport::server::TcpIncoming::from_listener(listener, true, None)?).await?)
}

#[cfg(unix)]
async fn grafana_gone() {
    use std::os::unix::process::parent_id;

    use tokio::signal::unix::{SignalKind, signal};

    // Ctrl-C reaches Grafana too, which then stops its plugins in order.
    let _interrupts = signal(SignalKind::interrupt());
    let mut terminations = signal(SignalKind::terminate()).expect("the runtime handles signals");
    let grafana = parent_id();
    while parent_id() == grafana {
        if tokio::time::timeout(Duration::from_millis(500), terminations.recv()).await.is_ok() {
            return;
        }
    }
}

/// Grafana discards what follows the handshake, and the pipe breaks when it dies.
#[cfg(not(unix))]
async fn grafana_gone() {
    use std::io::Write;

    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if writeln!(std::io::stdout()).is_err() {
            return;
        }
    }
}
