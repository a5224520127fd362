//! The backend that Grafana starts: its protocol, its settings, and an engine for each data source and identity.

mod caller;
mod health;
mod metrics;
mod process;
mod queries;
pub mod resources;
mod service;
mod settings;
mod sources;
mod status;
mod wire;

pub use process::run;
