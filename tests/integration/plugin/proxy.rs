//! A proxy on loopback in front of ClickHouse, which a test can make misbehave.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::support::*;

#[derive(Clone)]
pub(super) struct Seen {
    pub(super) target: String,
    /// By lower-case name.
    pub(super) headers: HashMap<String, String>,
    pub(super) body: Vec<u8>,
    /// Its connection has carried a request before.
    pub(super) reused: bool,
}

pub(super) enum Action {
    /// Answer with ClickHouse's reply.
    Relay,
    /// Write these bytes and close the connection.
    Write(Vec<u8>),
    /// Say nothing until the client leaves.
    Hang,
}

pub(super) struct Proxy {
    pub(super) port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
    stopped: Arc<AtomicBool>,
}

impl Seen {
    pub(super) fn sql(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// This is the run of a panel's query, not its description or the plugin's own work.
    pub(super) fn runs(&self, text: &str) -> bool {
        self.target.contains("default_format=ArrowStream") && self.sql().contains(text)
    }

    /// ClickHouse's status and body.
    pub(super) fn relay(&self) -> (u16, Vec<u8>) {
        let query = self.target.split_once('?').map_or("", |(_, query)| query);
        let mut request = HTTP.post(format!("{}/?{query}", clickhouse_url())).body(self.body.clone());
        for (name, value) in &self.headers {
            if name == "content-type" || name == "authorization" && value.starts_with("Basic") {
                request = request.header(name, value);
            }
        }
        let response = request.send().unwrap();
        (response.status().as_u16(), response.bytes().unwrap().into())
    }
}

pub(super) fn http(status: u16, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

impl Proxy {
    pub(super) fn new(decide: impl Fn(&Seen) -> Action + Send + Sync + 'static) -> Self {
        Self::start(None, decide)
    }

    /// Stands in for a user who lacks some grants.
    pub(super) fn denying(denies: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        let denial = b"Code: 497. DB::Exception: Not enough privileges. (ACCESS_DENIED) (version 1)\n";
        Self::new(move |request| if denies(&request.sql()) { Action::Write(http(500, denial)) } else { Action::Relay })
    }

    pub(super) fn start(
        tls: Option<rustls::ServerConfig>,
        decide: impl Fn(&Seen) -> Action + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default(), stopped: Arc::default() };
        let (seen, stopped, tls) = (proxy.seen.clone(), proxy.stopped.clone(), tls.map(Arc::new));
        let decide = Arc::new(move |request: &Seen| {
            seen.lock().push(request.clone());
            decide(request)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::Relaxed)) {
                let (decide, tls) = (decide.clone(), tls.clone());
                std::thread::spawn(move || match tls {
                    Some(tls) => {
                        let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket);
                        let _ = serve(&mut stream, &*decide);
                        // Closing with bytes unread would reset the connection before the client reads the alert.
                        let _ = stream.sock.shutdown(std::net::Shutdown::Write);
                        let _ = io::copy(&mut stream.sock, &mut io::sink());
                    }
                    None => drop(serve(socket, &*decide)),
                });
            }
        });
        proxy
    }

    pub(super) fn seen(&self, test: impl Fn(&Seen) -> bool) -> Vec<Seen> {
        self.seen.lock().iter().filter(|request| test(request)).cloned().collect()
    }

    /// The given settings, with this proxy as the server.
    pub(super) fn settings(&self, mut others: Value) -> Value {
        others["host"] = json!("127.0.0.1");
        others["port"] = json!(self.port);
        others
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve(stream: impl Read + Write, decide: &dyn Fn(&Seen) -> Action) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    for earlier in 0.. {
        if !stream.fill_buf()?.starts_with(b"POST") {
            return stream.get_mut().write_all(&http(400, b""));
        }
        let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        stream.read_exact(&mut body)?;
        let request =
            Seen { target: head[0].split(' ').nth(1).unwrap().to_owned(), headers, body, reused: earlier > 0 };
        match decide(&request) {
            Action::Relay => {
                let (status, body) = request.relay();
                stream.get_mut().write_all(&http(status, &body))?;
            }
            Action::Write(bytes) => return stream.get_mut().write_all(&bytes),
            Action::Hang => return io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }
    Ok(())
}
