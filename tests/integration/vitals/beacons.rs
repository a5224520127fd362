//! What the collector takes, what it stores for it, and what it refuses.

use reqwest::Method;

use super::collector::Collector;
use super::{assert_samples, initialised};
use crate::support::*;

/// Stops the collector, so that everything is stored, and selects from the raw table.
fn stored(collector: &mut Collector, db: &Database, columns: &str) -> Vec<String> {
    assert!(collector.stop("TERM"));
    let rows = db.sql(&format!("SELECT {columns} FROM web_vitals ORDER BY ALL FORMAT TSVRaw"));
    rows.lines().map(|row| row.replace('\t', " ")).collect()
}

#[test]
fn each_shape_of_beacon_is_stored() {
    let db = initialised();
    let mut collector = Collector::start(&db, "");
    let library = |name, value| {
        json!({ "name": name, "value": value, "delta": value, "id": format!("v6-{name}"), "rating": "poor",
                "entries": [{ "name": "", "startTime": 1 }], "navigationType": "navigate" })
    };
    let page_view = json!({ "project_id": 7, "session_id": "s", "page_path": "/l'eau\\/42?q=1", "device_tier": "Low",
                            "lcp_ms": 4000.5, "inp_ms": null, "cls": 0, "ts": 0, "country": "FR" });
    let envelope = json!({ "project_id": "e", "network": "3g", "metrics": [library("CLS", 0.1), library("FID", 5.0)] });
    for body in [library("LCP", 2500.0), envelope, page_view] {
        assert_eq!(collector.post(&body), 204, "{body}");
    }
    let batch = collector.request(json!([library("INP", 208.0), library("TTFB", 800.0)]));
    assert_eq!(send(batch.query(&[("project_id", "q")]).header("Referer", "https://a.test/cart?x")).0, 204);

    assert_eq!(
        stored(&mut collector, &db, "project, metric, route, device_tier, network, country, value, rating"),
        [
            "7 CLS /l'eau\\/:id low unknown unknown 0 good",
            "7 LCP /l'eau\\/:id low unknown unknown 4000.5 poor",
            "default LCP unknown unknown unknown unknown 2500 good",
            "e CLS unknown unknown 3g unknown 0.1 good",
            "q INP /cart unknown unknown unknown 208 needs-improvement",
            "q TTFB /cart unknown unknown unknown 800 good",
        ]
    );
    assert_eq!(db.sql("SELECT countIf(ts BETWEEN now() - 300 AND now() + 300) FROM web_vitals").trim(), "6");
    assert_samples(&db, 6);
}

#[test]
fn the_first_report_under_an_id_counts_also_after_a_restart() {
    let db = initialised();
    let mut collector = Collector::start(&db, "");
    let cls = |value| json!({ "name": "CLS", "id": "v6-1", "value": value });
    let page_view = json!({ "session_id": "s", "page_path": "/", "lcp_ms": 900 });
    for _ in 0..2 {
        for body in [&cls(0.15), &cls(0.15), &cls(0.4), &page_view, &page_view] {
            assert_eq!(collector.post(body), 204);
        }
        assert_eq!(stored(&mut collector, &db, "metric, value"), ["CLS 0.15", "LCP 900"]);
        collector.start_again();
    }
    assert_samples(&db, 2);
}

#[test]
fn bad_beacons_are_refused_whole_and_told_why() {
    let db = initialised();
    let mut collector = Collector::start(&db, "--project default,shop");
    let padded = |bytes: usize| format!("{{\"cls\":0{}}}", " ".repeat(bytes - 9));
    for (body, status, cause) in [
        (padded(65_537), 413, "64 KiB"),
        (padded(500_000), 413, "64 KiB"),
        (String::new(), 400, "not JSON"),
        (r#"{"lcp_ms": 1"#.into(), 400, "not JSON"),
        ("[1]".into(), 400, "not a beacon"),
        (r#"{"metrics":["#.repeat(5000), 400, "recursion limit"),
        (r#"[{"cls": 0}, {"lcp_ms": -1}]"#.into(), 422, "LCP must be a number from 0 to 600000"),
        (r#"{"name": "INP", "value": 1e999}"#.into(), 422, "INP must be"),
        (r#"{"cls": 2500}"#.into(), 422, "CLS must be a number from 0 to 100"),
        (r#"{"cls": "NaN"}"#.into(), 422, "CLS must be"),
        (r#"{"cls": 0, "page_path": ["/"]}"#.into(), 422, "page_path must be a string"),
        (json!({ "cls": 0, "device_tier": "x".repeat(65) }).to_string(), 422, "device_tier must be"),
        (r#"{"name": "FID", "value": 1}"#.into(), 422, "no sample"),
        (r#"[{"cls": 0}, {"cls": 0, "project_id": "blog"}]"#.into(), 403, "\"blog\""),
    ] {
        let (answered, message) = send(collector.request(&body));
        assert!(answered == status && message.as_str().unwrap().contains(cause), "{body:.80}: {answered} {message}");
    }
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(padded(65_537)));
    assert_eq!(send(HTTP.post(&collector.url).body(unannounced)).0, 413);
    assert_eq!(collector.get("/rum/collect").0, 405);
    assert_eq!(collector.post(padded(65_536)), 204);

    let metrics = collector.get("/metrics").1.as_str().unwrap().to_owned();
    for line in ["beacons_total{status=\"413\"} 3", "samples_accepted_total 1", "clickhouse_up 1"] {
        assert!(metrics.contains(&format!("rollhouse_vitals_{line}\n")), "no {line} in {metrics}");
    }
    assert_eq!(stored(&mut collector, &db, "metric"), ["CLS"]);
}

#[test]
fn a_beacon_with_credentials_may_come_from_any_origin() {
    let db = initialised();
    let collector = Collector::start(&db, "");
    let preflight = HTTP.request(Method::OPTIONS, &collector.url).header("Access-Control-Request-Method", "POST");
    let preflight = preflight.header("Access-Control-Request-Headers", "content-type");
    for request in [preflight, collector.request(r#"{"cls": 0}"#)] {
        let response = request.header("Origin", "https://shop.test").send().unwrap();
        assert!(response.status().is_success());
        assert_eq!(response.headers()["access-control-allow-origin"], "https://shop.test");
        assert_eq!(response.headers()["access-control-allow-credentials"], "true");
    }
}

#[test]
fn only_a_trusted_proxy_names_the_country_and_the_visitor() {
    for (options, country, second_visitor) in [("", "unknown", 429), ("--trusted-proxy 127.0.0.1", "DE", 204)] {
        let db = initialised();
        let mut collector = Collector::start(&db, &format!("--rate-limit 1 {options}"));
        let post = |visitor| {
            send(collector.request(r#"{"cls": 0}"#).header("X-Forwarded-For", visitor).header("CF-IPCountry", "de")).0
        };
        // A window of the limit may end between two beacons, but not each time.
        let answers = (0..100).map(|_| [post("203.0.113.1"), post("203.0.113.1"), post("203.0.113.1")]);
        let mut flooded = answers.filter(|answers| *answers == [429; 3]).map(|_| post("203.0.113.2")).take(3);
        assert!(flooded.any(|status| status == second_visitor));
        assert_eq!(stored(&mut collector, &db, "DISTINCT country"), [country]);
        assert!(!db.sql("SELECT * FROM web_vitals").contains("203.0.113"));
    }
}

#[test]
fn values_past_a_cap_become_other_and_a_restart_makes_no_room() {
    let db = initialised();
    let mut collector = Collector::start(&db, "--max-routes 2");
    let view = |path: &str| json!({ "page_path": path, "cls": 0 });
    assert_eq!(collector.post(json!([view("/a"), view("/b"), view("/c"), view("/a")])), 204);
    assert!(collector.stop("TERM"));
    collector.start_again();
    assert_eq!(collector.post(json!([view("/d"), view("/b")])), 204);
    assert_eq!(stored(&mut collector, &db, "route"), ["(other)", "(other)", "/a", "/a", "/b", "/b"]);

    collector.start_again();
    let invented = (0..200).map(|n| json!({ "project_id": n, "device_tier": n, "network": n, "cls": 0 }));
    assert_eq!(collector.post(invented.chain([json!({ "device_tier": "high", "cls": 0 })]).collect::<Value>()), 204);
    let counts = "uniqExact(project), uniqExact(device_tier), uniqExact(network), countIf(device_tier = 'high')";
    assert_eq!(stored(&mut collector, &db, counts), ["51 11 9 1"]);
}

#[test]
fn sampling_keeps_whole_sessions_and_always_the_same() {
    let db = initialised();
    for metric in ["lcp_ms", "inp_ms"] {
        let mut collector = Collector::start(&db, "--sample-rate 0.25");
        assert_eq!(collector.post(Value::from_iter((0..1000).map(|n| json!({ "session_id": n, metric: n })))), 204);
        assert!(collector.stop("TERM"));
    }
    let kept = db.sql("SELECT count(), min(n) FROM (SELECT count() AS n FROM web_vitals GROUP BY session, value)");
    let (sessions, fewest_samples) = kept.trim().split_once('\t').unwrap();
    assert!((200..300).contains(&sessions.parse().unwrap()), "{sessions}");
    assert_eq!(fewest_samples, "2");
}
