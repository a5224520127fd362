//! The backend's own layers: the connection, the plugin protocol, types and frames.

mod alerts;
mod client;
mod connection;
mod faults;
mod formats;
mod identity;
#[cfg(target_os = "linux")]
mod process;
mod proxy;
mod read_only;
mod statements;
mod types;

use std::time::{Duration, Instant};

use crate::support::*;

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "`{expected}` is not in: {message}");
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(30), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The name, labels and values of every field that is not a time, across all frames.
fn series(answer: &Answer) -> Value {
    let fields = answer.frames.iter().flat_map(|frame| &frame.fields).filter(|field| field.kind != "time.Time");
    fields.map(|field| json!([field.name, field.labels, field.values])).collect()
}
