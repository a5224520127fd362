//! Who is asking, as far as Grafana's headers and context tell.

use std::collections::HashMap;

use grafana_plugin_sdk::pluginv2::PluginContext;

use super::settings::Forwarding;
use crate::clickhouse::{Identity, Origin};
use crate::error::{Error, Result};

pub(super) struct Caller {
    /// By lower-case name, without the `http_` that Grafana puts before some.
    headers: HashMap<String, String>,
    organisation: i64,
    login: Option<String>,
    checks_health: bool,
}

impl Caller {
    pub(super) fn new(context: &PluginContext, headers: impl IntoIterator<Item = (String, String)>) -> Self {
        let plain = |name: String| name.strip_prefix("http_").unwrap_or(&name).to_ascii_lowercase();
        Self {
            headers: headers.into_iter().filter(|(_, value)| !value.is_empty()).map(|(k, v)| (plain(k), v)).collect(),
            organisation: context.org_id,
            login: context.user.as_ref().map(|user| user.login.clone()).filter(|login| !login.is_empty()),
            checks_health: false,
        }
    }

    /// A health check shows no rows, so it may use the configured account when it has no token.
    pub(super) fn for_health_check(self) -> Self {
        Self { checks_health: true, ..self }
    }

    /// A browser can forge this, so it changes only the shape of frames and never what may be read.
    pub(super) fn is_alert(&self) -> bool {
        self.says("fromalert")
    }

    pub(super) fn skips_cache(&self) -> bool {
        self.says("x-cache-skip")
    }

    fn says(&self, header: &str) -> bool {
        self.headers.get(header).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) fn origin(&self) -> Origin {
        let header = |name| self.headers.get(name).cloned();
        Origin {
            user: self.login.clone(),
            dashboard: header("x-dashboard-uid"),
            panel: header("x-panel-id"),
            rule: header("x-rule-uid"),
        }
    }

    /// Only headers that Grafana vouches for: a resource call brings along whatever the browser sent.
    pub(super) fn identity(&self, forwarding: &Forwarding) -> Result<Identity> {
        let mut names = Vec::new();
        let is_bearer = |value: &String| value.get(..7).is_some_and(|scheme| scheme.eq_ignore_ascii_case("bearer "));
        if forwarding.oauth && self.headers.get("authorization").is_some_and(is_bearer) {
            names.extend(["authorization", "x-id-token"]);
        } else if forwarding.oauth && !forwarding.account_as_fallback && !self.checks_health {
            return Err(Error::input(
                "This data source forwards the user's OAuth identity, and this request has none, as with an alert \
                 rule. Set oauthPassThruAllowFallback to run such requests as the configured user.",
            ));
        }
        let mut headers = Vec::new();
        if forwarding.grafana_headers {
            names.extend(["cookie", "x-grafana-id"]);
            headers.push(("x-grafana-org-id".to_owned(), self.organisation.to_string()));
            headers.extend(self.login.clone().map(|login| ("x-grafana-user".to_owned(), login)));
        }
        headers.extend(names.into_iter().filter_map(|name| Some((name.to_owned(), self.headers.get(name)?.clone()))));
        Ok(Identity(headers))
    }
}
