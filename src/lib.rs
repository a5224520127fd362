//! Rollhouse answers queries on a raw ClickHouse table from its rollups.
//!
//! The modules are listed in the order of their dependencies: each uses only those above it.
//! `docs/architecture.md` draws the way of a query through them.

pub mod error;

pub mod reason;

pub mod time;

pub mod sql;

pub mod clickhouse;

pub mod query;

pub mod model;

pub mod catalog;

pub mod coverage;

pub mod plan;

pub mod cache;

pub mod engine;

pub mod frames;

pub mod dashboard;

pub mod verify;

pub mod backfill;

pub mod advise;

pub mod plugin;

pub mod vitals;

pub mod cli;
