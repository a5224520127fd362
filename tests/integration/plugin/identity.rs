//! On whose behalf a query runs, and what the query log says of it.

use super::proxy::{Action, Proxy};
use super::{assert_says, rolled_up, total};
use crate::support::*;

/// Stands in for a server that takes tokens: each token has a database of its own.
fn by_token(databases: &[(&str, &Database)]) -> Proxy {
    let databases: Vec<_> = databases.iter().map(|(token, db)| (format!("Bearer {token}"), db.name.clone())).collect();
    Proxy::new(move |request| {
        let own = databases.iter().find(|(token, _)| request.headers.get("authorization") == Some(token));
        let Some((_, database)) = own else { return Action::Relay };
        let mut request = request.clone();
        request.target += &format!("&database={database}");
        let (status, body) = request.relay();
        Action::Write(super::proxy::http(status, &body))
    })
}

#[test]
fn the_same_sql_gives_each_identity_its_own_answer() {
    let [first, second] = [1, 2].map(rolled_up);
    let proxy = by_token(&[("one", &first), ("two", &second)]);
    let source = first.source(proxy.settings(json!({"oauthPassThru": true, "defaultDatabase": ""})));
    for (token, expected) in [("one", 2), ("two", 4), ("one", 2), ("two", 4)] {
        assert_eq!(
            total(&source).header("Authorization", &format!("Bearer {token}")).run().assert_via(&["hourly"]).value(),
            expected
        );
    }
}

#[test]
fn a_request_without_a_token_uses_the_account_only_if_allowed() {
    let (db, proxy) = (Database::new(), Proxy::new(|_| Action::Relay));
    let mut source = db.source_with(User::WRITER, proxy.settings(json!({"oauthPassThru": true})), json!({}));
    assert_says(&source.query("SELECT 1").alert().unwrap_err().message, "oauthPassThruAllowFallback");
    assert_eq!(source.get("databases").0, 400);
    assert!(proxy.seen(|_| true).is_empty());
    assert_eq!(source.health()["status"], "OK");
    source.update(json!({"oauthPassThruAllowFallback": true}), json!({}));
    assert_eq!(source.query("SELECT 1").run().value(), 1);
}

#[test]
fn grafanas_headers_are_forwarded_only_when_asked_and_never_the_browsers() {
    let (db, proxy) = (Database::new(), Proxy::new(|_| Action::Relay));
    for (forwards, sql) in [(false, "SELECT 101"), (true, "SELECT 102")] {
        let source = db.source(proxy.settings(json!({"forwardGrafanaHeaders": forwards})));
        source.query(sql).header("X-Dashboard-Uid", "d1").header("X-Grafana-User", "someone-else").run();
        let headers = &proxy.seen(|request| request.runs(sql))[0].headers;
        let forwarded = ["x-grafana-user", "x-dashboard-uid"].map(|name| headers.get(name).map(String::as_str));
        assert_eq!(forwarded, if forwards { [Some("admin"), Some("d1")] } else { [None, None] });
        let call = source.request(reqwest::Method::GET, "/resources/databases").header("X-ClickHouse-User", "writer");
        assert_eq!(send(call).0, 200);
    }
    assert!(proxy.seen(|request| request.headers.contains_key("x-clickhouse-user")).is_empty());
}

#[test]
fn the_query_log_names_the_dashboard_and_panel() {
    if !has_query_log() {
        return;
    }
    let db = Database::new();
    for user in [User::DEFAULT, User::READER] {
        let dashboard = format!("{}-{}", db.name, user.name);
        db.source_as(user).query("SELECT 1").header("X-Dashboard-Uid", &dashboard).header("X-Panel-Id", "7);").run();
        let logged = format!(
            "SYSTEM FLUSH LOGS; SELECT count() FROM system.query_log WHERE type = 'QueryFinish' AND query_id LIKE \
             'rollhouse-query-%' AND http_user_agent LIKE '%grafana_dashboard:{dashboard};%grafana_panel:7__)'"
        );
        eventually(|| db.sql(&logged) == "1");
    }
}
