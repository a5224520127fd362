//! A running collector, for the tests to talk to.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use reqwest::blocking::RequestBuilder;
use tempfile::TempDir;

use super::vitals;
use crate::support::*;

pub(super) struct Collector {
    command: Command,
    child: Child,
    pub(super) url: String,
    spool: TempDir,
}

impl Collector {
    pub(super) fn start(db: &Database, options: &str) -> Self {
        Self::through(&clickhouse_url(), db, options)
    }

    pub(super) fn through(clickhouse: &str, db: &Database, options: &str) -> Self {
        let spool = TempDir::new().unwrap();
        let mut command = vitals(clickhouse, &db.name, &format!("collect --listen 127.0.0.1:0 {options}"));
        command.arg("--spool").arg(spool.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (child, url) = spawn(&mut command);
        Self { command, child, url, spool }
    }

    pub(super) fn request(&self, body: impl ToString) -> RequestBuilder {
        HTTP.post(&self.url).header("Content-Type", "text/plain;charset=UTF-8").body(body.to_string())
    }

    pub(super) fn post(&self, body: impl ToString) -> u16 {
        send(self.request(body)).0
    }

    pub(super) fn get(&self, path: &str) -> (u16, Value) {
        send(HTTP.get(self.url.replace("/rum/collect", path)))
    }

    pub(super) fn wait_for_health(&self, status: u16) {
        eventually(|| self.get("/health").0 == status);
    }

    /// Whether it ended well. After `TERM` that means that ClickHouse has everything.
    pub(super) fn stop(&mut self, signal: &str) -> bool {
        Command::new("kill").args(["-s", signal, &self.child.id().to_string()]).status().unwrap();
        self.child.wait().unwrap().success()
    }

    pub(super) fn start_again(&mut self) {
        (self.child, self.url) = spawn(&mut self.command);
    }

    pub(super) fn spool(&self) -> &Path {
        self.spool.path()
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn spawn(command: &mut Command) -> (Child, String) {
    let mut child = command.spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the collector did not start");
    let printed: Value = serde_json::from_str(&line.unwrap()).unwrap();
    (child, printed["url"].as_str().unwrap().to_owned())
}

#[track_caller]
pub(super) fn eventually(holds: impl Fn() -> bool) {
    let held = (0..1200).any(|_| {
        std::thread::sleep(Duration::from_millis(50));
        holds()
    });
    assert!(held, "it never came to hold");
}
