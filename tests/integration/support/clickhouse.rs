//! The test's own database.

use std::{
    ops::Deref,
    sync::{LazyLock, OnceLock},
};

use serde_json::{Value, json};
use url::Url;

use super::{DataSource, HTTP, server_url, unique_name};

/// A user of `dev/clickhouse/users.xml`.
#[derive(Clone, Copy)]
pub(crate) struct User {
    pub(crate) name: &'static str,
    pub(crate) password: &'static str,
}

impl User {
    pub(crate) const DEFAULT: Self = Self { name: "default", password: "" };
    pub(crate) const WRITER: Self = Self { name: "writer", password: "writer-secret" };
    /// Has `readonly = 1`.
    pub(crate) const READER: Self = Self { name: "reader", password: "reader-secret" };
    /// Reads stop silently after 1,000 rows.
    pub(crate) const LIMITED: Self = Self { name: "limited", password: "limited-secret" };
}

/// A new database, dropped with this value. It dereferences to a data source that has it as the default.
pub(crate) struct Database {
    pub(crate) name: String,
    source: OnceLock<DataSource>,
}

impl Database {
    pub(crate) fn new() -> Self {
        let name = unique_name();
        execute("default", &format!("CREATE DATABASE {name} ENGINE = Atomic")).unwrap();
        Self { name, source: OnceLock::new() }
    }

    #[track_caller]
    pub(crate) fn with(script: &str) -> Self {
        let database = Self::new();
        database.sql(script);
        database
    }

    /// Runs statements straight on ClickHouse, and returns the last one's result as tab-separated text.
    /// A `;` before a space or a line's end separates them, and `$db` is this database's name.
    #[track_caller]
    pub(crate) fn sql(&self, script: &str) -> String {
        self.sql_with(script, &[])
    }

    /// The same, with settings or `param_` values.
    #[track_caller]
    pub(crate) fn sql_with(&self, script: &str, options: &[(&str, i64)]) -> String {
        let mut result = String::new();
        for statement in statements(script) {
            match execute_with(&self.name, statement, options) {
                Ok(text) => result = text,
                Err(error) => panic!("{error}\nin: {statement}"),
            }
        }
        result
    }

    pub(crate) fn try_sql(&self, statement: &str) -> Result<String, String> {
        execute(&self.name, statement)
    }

    /// Another data source, with these `jsonData` fields added or replaced.
    pub(crate) fn source(&self, overrides: Value) -> DataSource {
        self.source_with(User::DEFAULT, overrides, json!({}))
    }

    pub(crate) fn source_as(&self, user: User) -> DataSource {
        self.source_with(user, json!({}), json!({}))
    }

    pub(crate) fn source_with(&self, user: User, overrides: Value, secrets: Value) -> DataSource {
        let url = Url::parse(&clickhouse_url()).unwrap();
        let settings = json!({
            "host": url.host_str(),
            "port": url.port_or_known_default(),
            "protocol": "http",
            "secure": url.scheme() == "https",
            "username": user.name,
            "defaultDatabase": self.name,
        });
        DataSource::new(merged(settings, overrides), merged(json!({ "password": user.password }), secrets))
    }
}

impl Deref for Database {
    type Target = DataSource;

    fn deref(&self) -> &DataSource {
        self.source.get_or_init(|| self.source(json!({})))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.source.take();
        let _ = execute("default", &format!("DROP DATABASE IF EXISTS {} SYNC", self.name));
    }
}

pub(crate) fn clickhouse_url() -> String {
    server_url("CLICKHOUSE_URL")
}

pub(crate) fn is_at_least(major: u32, minor: u32) -> bool {
    static VERSION: LazyLock<Vec<u32>> = LazyLock::new(|| {
        execute("default", "SELECT version()").unwrap().split('.').map(|part| part.parse().unwrap()).collect()
    });
    *VERSION >= vec![major, minor]
}

/// False on the embedded 24.8, which also runs one query at a time and cannot cancel it.
pub(crate) fn has_query_log() -> bool {
    execute("default", "SYSTEM FLUSH LOGS").unwrap();
    execute("default", "EXISTS system.query_log").unwrap() == "1"
}

pub(super) fn merged(mut base: Value, overrides: Value) -> Value {
    base.as_object_mut().unwrap().extend(overrides.as_object().expect("a JSON object").clone());
    base
}

fn execute(database: &str, statement: &str) -> Result<String, String> {
    execute_with(database, statement, &[])
}

fn execute_with(database: &str, statement: &str, options: &[(&str, i64)]) -> Result<String, String> {
    let request = HTTP.post(clickhouse_url()).query(&[("database", database), ("wait_end_of_query", "1")]);
    let response =
        request.query(options).body(statement.replace("$db", database)).send().map_err(|error| error.to_string())?;
    let succeeded = response.status().is_success();
    let text = response.text().map_err(|error| error.to_string())?.trim_end_matches('\n').to_owned();
    if succeeded { Ok(text) } else { Err(text) }
}

fn statements(script: &str) -> impl Iterator<Item = &str> {
    script.split(";\n").flat_map(|part| part.split("; ")).filter(|part| !part.trim().is_empty())
}
