//! A server that the benchmark starts, stops and measures. The measurements read Linux's `/proc`.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

pub(crate) struct Process {
    command: Command,
    port: u16,
    child: Child,
}

impl Process {
    pub(crate) async fn start(mut command: Command, port: u16) -> Self {
        let child = command.stdout(Stdio::null()).spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let mut process = Self { command, port, child };
        process.wait_for_port().await;
        process
    }

    pub(crate) async fn stop(&mut self, signal: &str) {
        Command::new("kill").args(["-s", signal, &self.child.id().to_string()]).status().expect("kill runs");
        while self.is_running() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub(crate) async fn start_again(&mut self) {
        self.child = self.command.spawn().expect("it started before");
        self.wait_for_port().await;
    }

    pub(crate) fn peak_megabytes(&self) -> f64 {
        let status = self.proc_file("status");
        let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        kibibytes.and_then(|text| text.parse::<f64>().ok()).expect("the status has VmHWM") * 1024.0 / 1e6
    }

    /// User and system time, which Linux counts in hundredths of a second.
    pub(crate) fn cpu_seconds(&self) -> f64 {
        let stat = self.proc_file("stat");
        stat.split_whitespace().skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0
    }

    fn proc_file(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.child.id())).expect("this is Linux")
    }

    fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    async fn wait_for_port(&mut self) {
        while tokio::net::TcpStream::connect(("127.0.0.1", self.port)).await.is_err() {
            assert!(self.is_running(), "{:?} ended", self.command);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
