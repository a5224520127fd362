//! Talking to ClickHouse over its HTTP interface.
//!
//! A [`Client`] sends a [`Statement`] and reads the reply as rows, as bytes or as a [`Table`]. Only a complete reply
//! counts as an answer, and dropping a call's future removes its query from the server.

mod client;
mod column;
mod connection;
mod convert;
mod describe;
mod failure;
mod ipc;
mod json;
pub(crate) mod lexer;
mod reply;
mod rows;
mod server;
mod statement;
mod table;
mod text;

pub use client::Client;
pub use column::{Column, Columns, Kind};
pub use connection::{Connection, Identity, Tls};
pub use convert::is_type_mismatch;
pub use server::Server;
pub use statement::{Origin, Statement};
pub use table::{MAX_RESULT_BYTES, Table};
