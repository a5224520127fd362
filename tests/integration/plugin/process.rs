//! The plugin's process, started here so that its logs, memory and end can be watched.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use grafana_plugin_sdk::pluginv2::data_client::DataClient;
use grafana_plugin_sdk::pluginv2::diagnostics_client::DiagnosticsClient;
use grafana_plugin_sdk::pluginv2::{
    CheckHealthRequest, CollectMetricsRequest, DataQuery, DataResponse, DataSourceInstanceSettings, PluginContext,
    QueryDataRequest,
};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tokio::runtime::Runtime;
use tonic::transport::{Channel, Endpoint, Uri};

use super::assert_says;
use super::proxy::{Action, Proxy, http};
use crate::support::*;

struct Process {
    /// A shell that stands in for Grafana as the plugin's parent.
    parent: Child,
    pid: String,
    socket: Socket,
    log: tempfile::NamedTempFile,
    channel: Channel,
    runtime: Runtime,
}

#[derive(Clone)]
struct Socket(PathBuf);

impl tonic::codegen::Service<Uri> for Socket {
    type Response = TokioIo<UnixStream>;
    type Error = std::io::Error;
    type Future = BoxFuture<'static, std::io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let path = self.0.clone();
        Box::pin(async { UnixStream::connect(path).await.map(TokioIo::new) })
    }
}

impl Process {
    /// With its address space capped, so that a limit that fails cannot take the machine down.
    fn start() -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let script = r#"ulimit -v 4000000; sh -c 'echo $$; exec "$0"' "$0"; exit $?"#;
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_gpx_rollhouse")]).stderr(log.reopen().unwrap());
        let mut parent = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(parent.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let (pid, handshake) = (lines.next().unwrap(), lines.next().unwrap());
        let socket = Socket(handshake.strip_prefix("1|2|unix|").unwrap().strip_suffix("|grpc").unwrap().into());
        let runtime = Runtime::new().unwrap();
        let channel = runtime.block_on(Endpoint::from_static("http://plugin").connect_with_connector(socket.clone()));
        Self { parent, pid, socket, log, channel: channel.unwrap(), runtime }
    }

    fn send(
        &self,
        context: &PluginContext,
        sql: &[&str],
    ) -> impl Future<Output = tonic::Result<Vec<DataResponse>>> + use<> {
        let query = |(index, sql): (usize, &&str)| DataQuery {
            ref_id: index.to_string(),
            json: json!({"rawSql": sql, "format": 1}).to_string().into(),
            ..Default::default()
        };
        let queries: Vec<_> = sql.iter().enumerate().map(query).collect();
        let request = QueryDataRequest { plugin_context: Some(context.clone()), queries, headers: HashMap::new() };
        let mut client = DataClient::new(self.channel.clone()).max_decoding_message_size(usize::MAX);
        async move {
            let mut responses = client.query_data(request).await?.into_inner().responses;
            Ok((0..responses.len()).map(|index| responses.remove(&index.to_string()).unwrap()).collect())
        }
    }

    fn query(&self, context: &PluginContext, sql: &str) -> DataResponse {
        self.runtime.block_on(self.send(context, &[sql])).unwrap().remove(0)
    }

    fn metrics(&self) -> String {
        let mut client = DiagnosticsClient::new(self.channel.clone());
        let metrics = self.runtime.block_on(client.collect_metrics(CollectMetricsRequest::default())).unwrap();
        String::from_utf8(metrics.into_inner().metrics.unwrap().prometheus).unwrap()
    }

    /// `None` once the process has ended.
    fn peak_megabytes(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).ok()?;
        Some(status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<u64>().ok()? / 1024)
    }

    /// Starts a query that hangs, ends the process as `end` does, and expects it to clean up.
    fn assert_ends_cleanly(mut self, end: impl FnOnce(&mut Self)) {
        let proxy = Proxy::new(|request| if request.runs("'slow'") { Action::Hang } else { Action::Relay });
        self.runtime.spawn(self.send(&context(proxy.settings(json!({})), &[]), &["SELECT 'slow'"]));
        eventually(|| !proxy.seen(|request| request.runs("'slow'")).is_empty());
        end(&mut self);
        eventually(|| self.peak_megabytes().is_none());
        eventually(|| !proxy.seen(|request| request.sql().starts_with("KILL")).is_empty());
        assert!(!self.socket.0.parent().unwrap().exists());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.parent.kill();
        let _ = self.parent.wait();
    }
}

fn context(settings: Value, secrets: &[(&str, &str)]) -> PluginContext {
    let settings = DataSourceInstanceSettings {
        json_data: settings.to_string().into(),
        decrypted_secure_json_data: secrets.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        ..Default::default()
    };
    PluginContext { org_id: 1, data_source_instance_settings: Some(settings), ..Default::default() }
}

fn direct() -> PluginContext {
    context(json!({"host": clickhouse_url()}), &[])
}

#[test]
fn only_its_own_user_can_reach_the_socket() {
    let process = Process::start();
    assert_eq!(process.socket.0.parent().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn it_ends_when_grafana_says_so() {
    Process::start().assert_ends_cleanly(|process| {
        let mut client = tonic::client::Grpc::new(process.channel.clone());
        process.runtime.block_on(async {
            client.ready().await.unwrap();
            let (path, codec) =
                ("/plugin.GRPCController/Shutdown".parse().unwrap(), tonic::codec::ProstCodec::default());
            client.unary::<(), (), _>(tonic::Request::new(()), path, codec).await.unwrap();
        });
        assert!(process.parent.wait().unwrap().success());
    });
}

#[test]
fn it_ends_when_grafana_dies() {
    Process::start().assert_ends_cleanly(|process| process.parent.kill().unwrap());
}

#[test]
fn a_billion_rows_stop_at_the_row_limit() {
    let process = Process::start();
    let response = process.query(&direct(), "SELECT number FROM numbers(1000000000)");
    assert_eq!(response.error, "");
    assert_says(&String::from_utf8_lossy(&response.frames[0][..4096]), "more than 1000000 rows");
    assert!(process.peak_megabytes().unwrap() < 120, "{:?}", process.peak_megabytes());
}

#[test]
fn wide_rows_stop_at_the_byte_limit() {
    let process = Process::start();
    let sql = "SELECT repeat(toString(number), 100000) FROM numbers(10000) SETTINGS max_block_size = 50, \
               output_format_arrow_compression_method = 'none'";
    assert_says(&process.query(&direct(), sql).error, "larger than 256 MiB");
    assert!(process.peak_megabytes().unwrap() < 450, "{:?}", process.peak_megabytes());
    assert_eq!(process.query(&direct(), "SELECT 1").error, "");
}

#[test]
fn huge_or_deep_sql_is_refused_and_the_process_lives() {
    let process = Process::start();
    assert_says(&process.query(&direct(), &format!("SELECT 1{}", " + 1".repeat(1 << 20))).error, "1 MiB");
    let deep = format!("SELECT {}1{}", "f(".repeat(50_000), ")".repeat(50_000));
    assert_says(&process.query(&direct(), &deep).error, "1000 deep");
    assert_eq!(process.query(&direct(), "SELECT 1").error, "");
    assert!(process.peak_megabytes().unwrap() < 200, "{:?}", process.peak_megabytes());
}

#[test]
fn a_flood_is_refused_and_spares_another_organisation() {
    let process = Process::start();
    let proxy = Proxy::new(|request| if request.sql().contains("'slow'") { Action::Hang } else { Action::Relay });
    let flooded = context(proxy.settings(json!({"maxOpenConns": 2})), &[]);
    let flood = process.runtime.spawn(process.send(&flooded, &["SELECT 'slow'"; 2001]));
    eventually(|| process.metrics().contains("kind=\"limit\""));
    assert_says(&process.query(&flooded, "SELECT 1").error, "2000 queries");
    assert_eq!(process.query(&PluginContext { org_id: 2, ..flooded.clone() }, "SELECT 1").error, "");
    flood.abort();
    eventually(|| process.query(&flooded, "SELECT 1").error.is_empty());
}

#[test]
fn secrets_reach_no_log_error_frame_or_metric() {
    let process = Process::start();
    let echo = |status| {
        Proxy::new(move |request| {
            Action::Write(http(status, format!("{:?} {}", request.headers, request.target).as_bytes()))
        })
    };
    let proxies = [echo(200), echo(401), Proxy::new(|_| Action::Write(Vec::new())), Proxy::new(|_| Action::Relay)];
    let mut shown = String::new();
    for proxy in &proxies {
        for (user, token) in [("writer", "token-secret"), ("reader", "token-secret"), ("writer", "token-secret\0")] {
            let settings = proxy.settings(json!({"username": user}));
            let context = context(settings, &[("password", "writer-secret"), ("secureHttpHeaders.X-Token", token)]);
            let response = process.query(&context, "SELECT 1");
            let request = CheckHealthRequest { plugin_context: Some(context), headers: HashMap::new() };
            let health =
                process.runtime.block_on(DiagnosticsClient::new(process.channel.clone()).check_health(request));
            shown += &format!("{} {}", response.error, String::from_utf8_lossy(&response.frames.concat()));
            shown += &health.unwrap().into_inner().message;
        }
    }
    let (log, metrics) = (std::fs::read_to_string(process.log.path()).unwrap(), process.metrics());
    assert_says(&log, "A query failed");
    assert!(log.lines().all(|line| line.parse::<Value>().unwrap()["@level"].is_string()), "{log}");
    assert_says(&metrics, "rollhouse_queries_total{accelerated=\"false\"");
    assert_says(&metrics, "rollhouse_query_duration_seconds_count{accelerated=\"false\"} 1");
    // The last is how the Basic credentials begin.
    for secret in ["writer-secret", "token-secret", "d3JpdGVy"] {
        assert!(![&shown, &log, &metrics].iter().any(|text| text.contains(secret)), "{secret} in {shown} {log}");
    }
}
