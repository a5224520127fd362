//! What Grafana serves at `/metrics/plugins/<id>`. Every label's value is a constant of the code, never a user's text.

use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::error::{Error, ErrorKind};
use crate::plan::indicator::Indicator;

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
            ErrorKind::Internal => "internal",
        };
        self.failures.get_or_create(&[("kind", kind)]).inc();
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
