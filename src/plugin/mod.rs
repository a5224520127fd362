//! Grafana's plugin protocol.
