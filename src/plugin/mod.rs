//! Grafana's plugin protocol.

pub mod resources;
