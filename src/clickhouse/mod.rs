//! Talking to ClickHouse over HTTP.
