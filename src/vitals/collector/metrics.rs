//! What `/metrics` shows.

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

pub(super) struct Metrics {
    pub(super) beacons: Family<[(&'static str, u16); 1], Counter>,
    pub(super) accepted: Counter,
    pub(super) repeated: Counter,
    pub(super) sampled_out: Counter,
    pub(super) capped: Counter,
    pub(super) inserted: Counter,
    pub(super) failures: Counter,
    pub(super) backlog_bytes: Gauge,
    pub(super) clickhouse_up: Gauge,
    registry: Registry,
}

impl Metrics {
    pub(super) fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("rollhouse_vitals");
        let r = &mut registry;
        Self {
            beacons: add(r, "beacons", "Beacons, by the status of the answer"),
            accepted: add(r, "samples_accepted", "Samples written to the spool"),
            repeated: add(r, "samples_repeated", "Samples left out because their id had been reported"),
            sampled_out: add(r, "samples_sampled_out", "Samples left out by --sample-rate"),
            capped: add(r, "samples_capped", "Samples with a dimension stored as (other)"),
            inserted: add(r, "samples_inserted", "Samples that ClickHouse has confirmed"),
            failures: add(r, "clickhouse_failures", "Inserts and checks that failed"),
            backlog_bytes: add(r, "backlog_bytes", "Size of the finished batches that wait for ClickHouse"),
            clickhouse_up: add(r, "clickhouse_up", "1 if the last insert or check succeeded"),
            registry,
        }
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}
