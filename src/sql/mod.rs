//! Reading and writing ClickHouse's SQL.
//!
//! `sqlparser` cuts the text into tokens. The grammar on top is ours, because a rewrite needs what its tree lacks:
//! exact byte spans, aliases inside expressions, `WITH expr AS name`, `a ? b : c` and `FINAL`. Whatever ClickHouse
//! versions read differently is refused, and such SQL runs unchanged.

pub mod compose;
mod cursor;
pub mod ddl;
pub mod expr;
mod parse_expr;
mod parse_select;
pub mod print;
pub mod quote;
pub mod select;
pub mod splice;
mod table_name;
pub mod token;
pub mod types;

pub use cursor::{MAX_DEPTH, SyntaxError};
pub use expr::{Expr, Op};
pub use parse_expr::{parse_expr, time_unit};
pub use parse_select::parse;
pub use table_name::TableName;

/// A range of bytes in the SQL text.
pub type Span = std::ops::Range<usize>;
