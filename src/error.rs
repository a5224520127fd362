//! The one error type. Its message is written for the person who sent the query.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The query, a setting or a file is wrong, and nothing was sent.
    Input,
    /// One of Rollhouse's stated limits was passed.
    Limit,
    /// No complete reply came from ClickHouse.
    Connection,
    Timeout,
    /// ClickHouse raised the exception with this code.
    Server(u32),
    /// A rollup changed while it was being read, so the query is to be planned again.
    Outdated,
    /// A fault in Rollhouse.
    Internal,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Internal, message)
    }
}
