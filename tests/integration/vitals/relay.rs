//! A TCP relay in front of ClickHouse that can fail as a server or a network does.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;

use parking_lot::Mutex;

use crate::support::clickhouse_url;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Up,
    Down,
    /// An insert reaches ClickHouse and succeeds, but its reply is lost.
    LosingInsertReplies,
}

pub(super) struct Relay {
    pub(super) url: String,
    mode: Arc<Mutex<Mode>>,
}

impl Relay {
    pub(super) fn new(mode: Mode) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { url: format!("http://{}", listener.local_addr().unwrap()), mode: Arc::new(mode.into()) };
        let mode = Arc::clone(&relay.mode);
        spawn(move || listener.incoming().try_for_each(|client| connect(client?, &mode)));
        relay
    }

    pub(super) fn set(&self, mode: Mode) {
        *self.mode.lock() = mode;
    }
}

fn connect(client: TcpStream, mode: &Arc<Mutex<Mode>>) -> io::Result<()> {
    let server = TcpStream::connect(&*url::Url::parse(&clickhouse_url()).unwrap().socket_addrs(|| None)?)?;
    let doomed = Arc::new(Mutex::new(false));
    let (mode, is_doomed) = (Arc::clone(mode), Arc::clone(&doomed));
    copy(client.try_clone()?, server.try_clone()?, move |request| {
        let mode = *mode.lock();
        *doomed.lock() |= mode == Mode::LosingInsertReplies && memchr::memmem::find(request, b"INSERT").is_some();
        mode != Mode::Down
    });
    copy(server, client, move |_| !*is_doomed.lock());
    Ok(())
}

fn copy(mut from: TcpStream, mut to: TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(length @ 1..) = from.read(&mut buffer)
            && passes(&buffer[..length])
            && to.write_all(&buffer[..length]).is_ok()
        {}
        let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
    });
}
