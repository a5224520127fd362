//! Grafana's gRPC services. Their requests hold decrypted secrets, so none is ever logged.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use grafana_plugin_sdk::pluginv2::check_health_response::HealthStatus;
use grafana_plugin_sdk::pluginv2::diagnostics_server::Diagnostics;
use grafana_plugin_sdk::pluginv2::resource_server::Resource;
use grafana_plugin_sdk::pluginv2::{
    CallResourceRequest, CallResourceResponse, CheckHealthRequest, CheckHealthResponse, CollectMetricsRequest,
    CollectMetricsResponse, QueryDataRequest, StringList, collect_metrics_response,
};
use serde_json::json;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::codec::{Codec, ProstCodec};
use tonic::{Request, Response, Status, Streaming};

use super::caller::Caller;
use super::metrics::Metrics;
use super::sources::Sources;
use super::{health, queries, resources, wire};
use crate::error::{Error, Result};

pub(super) const MAX_REQUEST_BYTES: usize = 16 << 20;

pub(super) struct Plugin {
    pub(super) sources: Sources,
    metrics: Arc<Metrics>,
    stop: CancellationToken,
}

impl Plugin {
    pub(super) fn new(stop: CancellationToken) -> Self {
        Self { sources: Sources::default(), metrics: Arc::new(Metrics::new()), stop }
    }

    pub(super) async fn query_data(&self, body: axum::body::Body) -> tonic::Result<axum::response::Response> {
        let decoder = ProstCodec::<(), QueryDataRequest>::default().decoder();
        let request = Streaming::new_request(decoder, body, None, Some(MAX_REQUEST_BYTES)).message().await?;
        let QueryDataRequest { plugin_context, headers, queries } = request.unwrap_or_default();
        let context = plugin_context.unwrap_or_default();
        let caller = Arc::new(Caller::new(&context, headers));
        // Dropping the set, as a cancelled request does, cancels every query in it.
        let mut tasks = JoinSet::new();
        let source = self.sources.get(&context);
        for query in queries {
            let lease = source.clone().and_then(|source| source.lease(&caller));
            let (caller, metrics) = (caller.clone(), self.metrics.clone());
            tasks.spawn(async move { (query.ref_id.clone(), queries::respond(query, lease, &caller, &metrics).await) });
        }
        Ok(wire::reply(self.unless_stopping(tasks.join_all()).await?.into_inner()))
    }

    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> tonic::Result<Response<T>> {
        let done = self.stop.run_until_cancelled(work).await;
        done.map(Response::new).ok_or_else(|| Status::unavailable("The plugin is stopping."))
    }
}

/// Makes a panic the failure of this work alone.
pub(super) async fn contained<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let fault = |_| Err(Error::internal("Rollhouse met a fault of its own. Grafana's log has the details."));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(fault)
}

#[tonic::async_trait]
impl Resource for Plugin {
    type CallResourceStream = tokio_stream::Once<tonic::Result<CallResourceResponse>>;

    async fn call_resource(
        &self,
        request: Request<CallResourceRequest>,
    ) -> tonic::Result<Response<Self::CallResourceStream>> {
        let CallResourceRequest { plugin_context, path, method, url, headers, body } = request.into_inner();
        let context = plugin_context.unwrap_or_default();
        let caller = Caller::new(&context, headers.into_iter().map(|(name, list)| (name, list.values.join(","))));
        let url = url.split_once('?').map_or(path.clone(), |(_, query)| format!("{path}?{query}"));
        let call = contained(async {
            let lease = self.sources.get(&context)?.lease(&caller)?;
            Ok(resources::call(&lease.engine, lease.settings.default_table.as_deref(), &method, &url, &body).await)
        });
        let respond = |outcome: Result<(u16, Vec<u8>)>| {
            let failure = |error: Error| (wire::status(&error), json!({"message": error.message}).to_string().into());
            let (code, body) = outcome.unwrap_or_else(failure);
            let json = StringList { values: vec!["application/json".to_owned()] };
            let headers = HashMap::from([("Content-Type".to_owned(), json)]);
            tokio_stream::once(Ok(CallResourceResponse { code: code.into(), headers, body: body.into() }))
        };
        self.unless_stopping(call.map(respond)).await
    }
}

#[tonic::async_trait]
impl Diagnostics for Plugin {
    async fn check_health(&self, request: Request<CheckHealthRequest>) -> tonic::Result<Response<CheckHealthResponse>> {
        let CheckHealthRequest { plugin_context, headers } = request.into_inner();
        let context = plugin_context.unwrap_or_default();
        let caller = Caller::new(&context, headers).for_health_check();
        let check = contained(async { health::check(&self.sources.get(&context)?.lease(&caller)?.engine).await });
        let respond = |outcome: Result<health::Report>| match outcome {
            Ok(report) => CheckHealthResponse {
                status: HealthStatus::Ok.into(),
                message: report.to_string(),
                json_details: json!(report).to_string().into(),
            },
            Err(error) => CheckHealthResponse {
                status: HealthStatus::Error.into(),
                message: error.message,
                json_details: Vec::new(),
            },
        };
        self.unless_stopping(check.map(respond)).await
    }

    async fn collect_metrics(
        &self,
        _: Request<CollectMetricsRequest>,
    ) -> tonic::Result<Response<CollectMetricsResponse>> {
        let payload =
            collect_metrics_response::Payload { prometheus: self.metrics.text(self.sources.engines()).await.into() };
        Ok(Response::new(CollectMetricsResponse { metrics: Some(payload) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[tokio::test]
    async fn a_panic_becomes_an_error() {
        let outcome = contained::<()>(async { panic!("on purpose") }).await;
        assert_eq!(outcome.unwrap_err().kind, ErrorKind::Internal);
    }
}
