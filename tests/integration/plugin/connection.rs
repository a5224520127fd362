//! Reaching ClickHouse, and saying why not.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;

use super::assert_says;
use super::proxy::{Action, Proxy, http};
use crate::support::*;

/// A panel and the health check give the same explanation.
#[track_caller]
fn assert_fails(source: &DataSource, expected: &str) {
    assert_says(&source.query("SELECT 1").error(), expected);
    let health = source.health();
    assert_eq!(health["status"], "ERROR");
    assert_says(health["message"].as_str().unwrap(), expected);
}

#[test]
fn health_names_the_version() {
    let db = Database::new();
    assert_says(db.health()["message"].as_str().unwrap(), &db.sql("SELECT version()"));
    assert_says(db.source_as(User::LIMITED).health()["message"].as_str().unwrap(), "read_overflow_mode");
}

#[test]
fn health_names_a_missing_grant() {
    let db = Database::new();
    let proxy = Proxy::denying(|sql| sql.contains("system.parts") || sql.contains("system.processes"));
    let health = db.source(proxy.settings(json!({}))).health();
    assert_eq!(health["status"], "OK");
    assert_eq!(health["details"]["missingGrants"], json!(["SELECT ON system.parts", "SELECT ON system.processes"]));
}

#[test]
fn a_proxy_under_a_path_gets_the_headers_and_settings() {
    let db = Database::new();
    let proxy =
        Proxy::new(
            |request| if request.target.starts_with("/ch/?") { Action::Relay } else { Action::Write(http(404, b"")) },
        );
    let mut settings = proxy.settings(json!({
        "httpHeaders": [{"name": "X-Plain", "value": "p"}, {"name": "X-Token", "value": "", "secure": true}, {"name": ""}],
        "customSettings": [{"setting": "log_comment", "value": "a&b=c d"}, {"setting": "max_threads", "value": 3}],
    }));
    assert_fails(&db.source(settings.clone()), "Check the port and path");

    settings["path"] = json!("/ch/");
    let source = db.source_with(User::WRITER, settings, json!({"secureHttpHeaders.X-Token": "t\n"}));
    let answer = source.query("SELECT getSetting('log_comment'), getSetting('max_threads')").run();
    assert_eq!(answer.rows(), json!([["a&b=c d", 3]]));
    let headers = &proxy.seen(|request| request.runs("log_comment"))[0].headers;
    assert_eq!([&headers["x-plain"], &headers["x-token"]], ["p", "t"]);
}

#[test]
fn each_way_to_miss_the_server_has_its_own_message() {
    let db = Database::new();
    assert_fails(&db.source_as(User { name: "writer", password: "wrong" }), "refused the user name or password");
    assert_fails(&db.source(json!({"protocol": "native"})), "8123");
    assert_fails(&db.source(json!({"defaultDatabase": "absent"})), "absent");
    assert_fails(&db.source(json!({"customSettings": [{"setting": "no_such", "value": "1"}]})), "no_such");
    assert_fails(&db.source(json!({"customSettings": [{"setting": "query", "value": "1"}]})), "cannot be a custom");
    assert_fails(&db.source(json!({"httpHeaders": [{"name": "X-A", "value": "a\r\nX-B: b"}]})), "`X-A`");

    let greeting = b"HTTP/1.0 400 Bad Request\r\n\r\nPort 9000 is for clickhouse-client program\r\nYou must use port 8123 for HTTP.\r\n";
    let native = Proxy::new(|_| Action::Write(greeting.into()));
    assert_fails(&db.source(native.settings(json!({}))), "native port");
    assert_fails(&db.source(native.settings(json!({"secure": true}))), "does not speak TLS");
    let website = Proxy::new(|_| Action::Write(http(200, b"<html></html>")));
    assert_fails(&db.source(website.settings(json!({}))), "not what ClickHouse sends");
    let moved = Proxy::new(|_| Action::Write(b"HTTP/1.1 307 X\r\nLocation: /\r\n\r\n".into()));
    assert_fails(&db.source(moved.settings(json!({}))), "Redirects are not followed");

    // Bound, so that nothing else can take the port, but not listening.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = closed.local_addr().unwrap().port();
    assert_fails(
        &db.source(json!({"host": "127.0.0.1", "port": port})),
        &format!("Cannot reach ClickHouse at 127.0.0.1:{port}"),
    );
}

struct Authority(rcgen::Certificate, KeyPair);

impl Authority {
    fn new() -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
        Self(params.self_signed(&key).unwrap(), key)
    }

    fn issue(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &self.0, &self.1).unwrap(), key)
    }

    fn proxy(&self, name: &str, wants_client_certificate: bool) -> Proxy {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        #[allow(deprecated, reason = "a test's server needs no post-quantum key exchange")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let clients = match wants_client_certificate {
            true => WebPkiClientVerifier::builder_with_provider(Arc::new(roots), ring.clone()).build().unwrap(),
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let (certificate, key) = self.issue(name);
        let config = rustls::ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(clients);
        let config =
            config.with_single_cert(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        Proxy::start(Some(config.unwrap()), |_| Action::Relay)
    }
}

#[test]
fn tls_trusts_the_given_authority_and_no_other() {
    let (db, authority) = (Database::new(), Authority::new());
    let proxy = authority.proxy("127.0.0.1", false);
    let with_ca = |proxy: &Proxy, ca: String| {
        db.source_with(User::DEFAULT, proxy.settings(json!({"tlsAuthWithCACert": "true"})), json!({"tlsCACert": ca}))
    };
    let pem = authority.0.pem();
    for typed in [pem.clone(), pem.replace('\n', "\r\n  "), pem.replace('\n', "\\n")] {
        assert_eq!(with_ca(&proxy, typed).query("SELECT 1").run().value(), 1);
    }
    assert_fails(&db.source(proxy.settings(json!({"secure": true}))), "not signed by a known authority");
    assert_fails(&with_ca(&proxy, Authority::new().0.pem()), "not signed by a known authority");
    assert_fails(&with_ca(&proxy, "ca.pem".into()), "not PEM");
    assert_fails(&with_ca(&authority.proxy("other.test", false), pem), "not valid for name");
    assert_fails(&db.source(proxy.settings(json!({}))), "whether it needs TLS");
    assert_eq!(
        db.source(proxy.settings(json!({"secure": true, "tlsSkipVerify": true}))).query("SELECT 1").run().value(),
        1
    );
}

#[test]
fn tls_presents_a_client_certificate() {
    let (db, authority) = (Database::new(), Authority::new());
    let proxy = authority.proxy("127.0.0.1", true);
    let (certificate, key) = authority.issue("grafana");
    let source = |authenticates: bool, key: String| {
        let secrets = json!({"tlsCACert": authority.0.pem(), "tlsClientCert": certificate.pem(), "tlsClientKey": key});
        db.source_with(
            User::DEFAULT,
            proxy.settings(json!({"tlsAuthWithCACert": true, "tlsAuth": authenticates})),
            secrets,
        )
    };
    assert_eq!(source(true, key.serialize_pem()).query("SELECT 1").run().value(), 1);
    assert_fails(&source(false, key.serialize_pem()), "client certificate");
    assert_fails(&source(true, "key.pem".into()), "PEM");
}
