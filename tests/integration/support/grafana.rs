//! Data sources, through Grafana's HTTP routes.

use reqwest::{Method, blocking::RequestBuilder};
use serde_json::{Value, json};

use super::{HTTP, Query, clickhouse::merged, server_url, unique_name};

pub(crate) const PLUGIN_ID: &str = "rollhouse-clickhouse-datasource";

/// Deleted with this value.
pub(crate) struct DataSource {
    pub(crate) uid: String,
    json_data: Value,
}

impl DataSource {
    pub(crate) fn new(json_data: Value, secrets: Value) -> Self {
        let source = Self { uid: unique_name(), json_data };
        source.save(grafana(Method::POST, "/api/datasources"), secrets);
        source
    }

    /// Saves it again with these `jsonData` fields and secrets added or replaced.
    pub(crate) fn update(&mut self, overrides: Value, secrets: Value) {
        self.json_data = merged(self.json_data.take(), overrides);
        self.save(self.request(Method::PUT, ""), secrets);
    }

    pub(crate) fn query(&self, sql: &str) -> Query<'_> {
        self.query_json(json!({ "editorType": "sql", "rawSql": sql }))
    }

    /// A query from its saved JSON, such as a dashboard's target.
    pub(crate) fn query_json(&self, model: Value) -> Query<'_> {
        Query::new(self, model)
    }

    /// Its `status`, `message` and `details`.
    pub(crate) fn health(&self) -> Value {
        send(self.request(Method::GET, "/health")).1
    }

    pub(crate) fn get(&self, resource: &str) -> (u16, Value) {
        send(self.request(Method::GET, &format!("/resources/{resource}")))
    }

    pub(crate) fn post(&self, resource: &str, body: Value) -> (u16, Value) {
        send(self.request(Method::POST, &format!("/resources/{resource}")).json(&body))
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        grafana(method, &format!("/api/datasources/uid/{}{path}", self.uid))
    }

    fn save(&self, request: RequestBuilder, secrets: Value) {
        let (status, body) = send(request.json(&json!({
            "uid": self.uid,
            "name": self.uid,
            "type": PLUGIN_ID,
            "access": "proxy",
            "jsonData": self.json_data,
            "secureJsonData": secrets,
        })));
        assert_eq!(status, 200, "saving a data source: {body}");
    }
}

impl Drop for DataSource {
    fn drop(&mut self) {
        let _ = self.request(Method::DELETE, "").send();
    }
}

pub(crate) fn grafana_url() -> String {
    server_url("GRAFANA_URL")
}

pub(crate) fn grafana(method: Method, path: &str) -> RequestBuilder {
    HTTP.request(method, grafana_url() + path)
}

/// The status and the body, which becomes a string if it is not JSON.
pub(crate) fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    let status = response.status().as_u16();
    let text = response.text().unwrap();
    (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
}
