//! One request to the server.

use std::time::Duration;

use bytes::Bytes;
use itertools::Itertools;

#[derive(Debug, Clone)]
pub struct Statement {
    pub(super) sql: String,
    pub(super) purpose: &'static str,
    pub(super) wishes: Vec<(String, String)>,
    /// Required settings and query parameters, as the URL spells them.
    pub(super) parameters: Vec<(String, String)>,
    pub(super) origin: Origin,
    pub(super) timeout: Option<Duration>,
    pub(super) data: Option<Bytes>,
    pub(super) externals: Vec<(String, Bytes)>,
}

/// Who asked. It shows in the query log's `http_user_agent` and, where settings may be changed, `log_comment`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub user: Option<String>,
    pub dashboard: Option<String>,
    pub panel: Option<String>,
    pub rule: Option<String>,
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Self {
            sql: sql.into(),
            purpose: "query",
            wishes: Vec::new(),
            parameters: Vec::new(),
            origin: Origin::default(),
            timeout: None,
            data: None,
            externals: Vec::new(),
        }
    }

    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The query's id becomes `rollhouse-<purpose>-<uuid>`.
    pub fn purpose(mut self, purpose: &'static str) -> Self {
        self.purpose = purpose;
        self
    }

    /// A wish: left out if the server lacks the setting, the user may not change it, or the connection sets it.
    pub fn setting(mut self, name: &str, value: impl ToString) -> Self {
        self.wishes.push((name.to_owned(), value.to_string()));
        self
    }

    /// A setting without which the statement must fail.
    pub fn require(mut self, name: &str, value: impl ToString) -> Self {
        self.parameters.push((name.to_owned(), value.to_string()));
        self
    }

    /// The value of the scalar `{name:Type}` in the SQL.
    pub fn param(self, name: &str, value: impl ToString) -> Self {
        // The server reads a parameter as a field of tab-separated text.
        let value = value.to_string().replace('\\', "\\\\").replace('\t', "\\t").replace('\n', "\\n");
        self.require(&format!("param_{name}"), value)
    }

    pub fn origin(mut self, origin: Origin) -> Self {
        self.origin = origin;
        self
    }

    /// In place of the connection's query timeout.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// The rows of an `INSERT ... FORMAT x`.
    pub fn data(mut self, data: impl Into<Bytes>) -> Self {
        self.data = Some(data.into());
        self
    }

    /// A table that exists for this statement alone. `structure` is like `a UInt8, b String`. The SQL then
    /// travels as a form field, so it may be at most 128 KiB.
    pub fn external(mut self, name: &str, structure: &str, format: &str, rows: impl Into<Bytes>) -> Self {
        self.externals.push((name.to_owned(), rows.into()));
        self.require(&format!("{name}_structure"), structure).require(&format!("{name}_format"), format)
    }

    pub(super) fn without_externals(mut self) -> Self {
        for (table, _) in std::mem::take(&mut self.externals) {
            self.parameters.retain(|(name, _)| !matches!(name.strip_prefix(&table), Some("_structure" | "_format")));
        }
        self
    }

    pub(super) fn with_sql(&self, sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), ..self.clone() }
    }
}

impl Origin {
    /// In the official plugin's spelling, so that queries on the log carry over.
    pub(super) fn comment(&self) -> String {
        let parts =
            [("user", &self.user), ("dashboard", &self.dashboard), ("panel", &self.panel), ("rule", &self.rule)];
        parts
            .into_iter()
            .filter_map(|(label, value)| Some(format!("grafana_{label}:{}", plain(value.as_ref()?))))
            .join("; ")
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        let parts = [("x-dashboard-uid", &self.dashboard), ("x-panel-id", &self.panel), ("x-rule-uid", &self.rule)];
        parts.into_iter().filter_map(|(name, value)| Some((name, plain(value.as_ref()?))))
    }
}

/// Safe inside a comment of the `User-Agent` header.
fn plain(text: &str) -> String {
    text.chars().take(190).map(|c| if c.is_ascii_graphic() && !"();\\".contains(c) { c } else { '_' }).collect()
}
