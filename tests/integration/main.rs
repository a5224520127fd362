//! End-to-end tests. They speak only ClickHouse's and Grafana's HTTP interfaces, at `CLICKHOUSE_URL` and `GRAFANA_URL`.

mod cli;
mod differential;
mod families;
mod plugin;
mod query;
mod selector;
mod support;
mod vitals;
