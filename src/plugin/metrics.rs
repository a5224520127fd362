//! What Grafana serves at `/metrics/plugins/<id>`. No label holds any text of a query.

use std::time::Duration;

use futures::future::join_all;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::status::{self, Status};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::plan::indicator::Indicator;

/// A data source that is slower than this is left out of a scrape.
const SCRAPE_PATIENCE: Duration = Duration::from_secs(5);

type Reading = fn(&Status) -> Option<i64>;
const OF_ROLLUPS: [(&str, &str, Reading); 8] = [
    ("usable", "Whether queries can be answered from it", |own| Some(own.problem.is_empty().into())),
    ("proven_seconds", "The time for which it is proven equal to raw", |own| Some(own.proven_seconds)),
    ("drift_seconds", "The time for which it is known to differ from raw", |own| Some(own.drift_seconds)),
    ("rows", "Its rows", |own| Some(own.size.as_ref()?.rows as i64)),
    ("bytes", "Its size on disk", |own| Some(own.size.as_ref()?.bytes as i64)),
    ("parts", "Its active parts", |own| Some(own.size.as_ref()?.parts as i64)),
    ("refreshed_timestamp_seconds", "When its view last refreshed it", |own| own.refresh.as_ref()?.refreshed_at),
    ("refresh_failed", "Whether its last refresh failed", |own| {
        Some((!own.refresh.as_ref()?.refresh_error.is_empty()).into())
    }),
];

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(super) struct Metrics {
    registry: Registry,
    answers: Family<Labels<2>, Counter>,
    failures: Family<Labels<1>, Counter>,
    durations: Family<Labels<1>, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("rollhouse"),
            answers: Family::default(),
            failures: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.002, 2.0, 16))),
        };
        let registry = &mut metrics.registry;
        registry.register("queries", "Answered queries, and why they were not accelerated", metrics.answers.clone());
        registry.register("query_failures", "Queries that ended in an error", metrics.failures.clone());
        registry.register("query_duration_seconds", "The time to answer a query", metrics.durations.clone());
        metrics
    }

    pub(super) fn answered(&self, indicator: &Indicator, took: Duration) {
        let accelerated = ("accelerated", if indicator.accelerated { "true" } else { "false" });
        let reason = ("reason", indicator.reason.as_ref().map_or("", |reason| reason.code.as_str()));
        self.answers.get_or_create(&[accelerated, reason]).inc();
        self.durations.get_or_create(&[accelerated]).observe(took.as_secs_f64());
    }

    pub(super) fn failed(&self, error: &Error) {
        let kind = match error.kind {
            ErrorKind::Input => "input",
            ErrorKind::Limit => "limit",
            ErrorKind::Connection => "connection",
            ErrorKind::Timeout => "timeout",
            ErrorKind::Server(_) => "server",
            ErrorKind::Outdated | ErrorKind::Internal => "internal",
        };
        self.failures.get_or_create(&[("kind", kind)]).inc();
    }

    /// `engines` come with their organisation and their data source's uid.
    pub(super) async fn text(&self, engines: Vec<(i64, String, Engine)>) -> String {
        let (mut text, rollups) = (String::new(), of_rollups(&engines).await);
        encode_registry(&mut text, &self.registry)
            .and_then(|()| encode(&mut text, &rollups))
            .expect("writing to a string cannot fail");
        text
    }
}

async fn of_rollups(engines: &[(i64, String, Engine)]) -> Registry {
    let listed =
        engines.iter().map(|(.., engine)| tokio::time::timeout(SCRAPE_PATIENCE, status::rollups(engine, None)));
    let listed: Vec<Vec<Status>> =
        join_all(listed).await.into_iter().map(|own| own.ok().and_then(Result::ok).unwrap_or_default()).collect();
    // The encoder writes a label's value as it is.
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut registry = Registry::with_prefix("rollhouse_rollup");
    for (name, help, read) in OF_ROLLUPS {
        let gauges = Family::<[(&'static str, String); 3], Gauge>::default();
        for ((org, uid, _), statuses) in engines.iter().zip(&listed) {
            for (status, value) in statuses.iter().filter_map(|status| Some((status, read(status)?))) {
                let labels =
                    [("org", org.to_string()), ("datasource", escaped(uid)), ("rollup", escaped(&status.rollup))];
                gauges.get_or_create(&labels).set(value);
            }
        }
        registry.register(name, help, gauges);
    }
    registry
}
