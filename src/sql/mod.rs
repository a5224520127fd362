//! Reading and writing ClickHouse's SQL.

pub mod quote;
