//! A server that restarts, hangs or breaks off, and a caller who leaves.

use std::io::Write;
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use super::proxy::{Action, Proxy, Seen, http};
use super::{assert_says, rolled_up, total};
use crate::support::*;

const EXCEPTION: &str = "Code: 395. DB::Exception: broken (twice)\nCode: here. (FUNCTION_THROW_IF_VALUE_IS_NON_ZERO) (version 1.2 (official build))\n";

/// Status 200, in chunks so small that they split every mark.
fn chunked(headers: &str, body: &[u8], terminated: bool) -> Action {
    let mut reply = format!("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n{headers}\r\n").into_bytes();
    for chunk in body.chunks(5) {
        reply.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
    }
    reply.extend(terminated.then_some(b"0\r\n\r\n").into_iter().flatten());
    Action::Write(reply)
}

/// The failure of a query whose reply `spoil` makes from ClickHouse's body.
fn spoiled(db: &Database, spoil: impl Fn(Vec<u8>) -> Action + Send + Sync + 'static) -> String {
    let proxy =
        Proxy::new(move |request| if request.runs("numbers") { spoil(request.relay().1) } else { Action::Relay });
    db.source(proxy.settings(json!({}))).query("SELECT number FROM numbers(99) SETTINGS max_block_size = 9").error()
}

#[test]
fn an_exception_after_status_200_is_found_in_both_framings() {
    let db = Database::new();
    // After the end mark, at the end of a batch, within a batch, and at the start.
    for missing in [0, 8, 30, usize::MAX] {
        let part = move |body: Vec<u8>| body[..body.len().saturating_sub(missing)].to_vec();
        let plain = spoiled(&db, move |body| chunked("", &[part(body), EXCEPTION.into()].concat(), true));
        let tagged = spoiled(&db, move |body| {
            let frame = format!("\r\n__exception__\r\ntag\r\n{EXCEPTION}{} tag\r\n__exception__\r\n", EXCEPTION.len());
            chunked("X-ClickHouse-Exception-Tag: tag\r\n", &[part(body), frame.into()].concat(), false)
        });
        let expected = EXCEPTION.split(" (version").next().unwrap();
        assert_eq!([&plain, &tagged], [expected; 2], "without the last {missing} bytes");
    }
}

#[test]
fn a_reply_that_is_cut_is_not_an_answer() {
    let db = Database::new();
    assert_says(&spoiled(&db, |body| chunked("", &body, false)), "cut short");
    assert_says(&spoiled(&db, |body| Action::Write(http(200, &body[..body.len() - 8]))), "cut short");
    assert_says(&spoiled(&db, |body| Action::Write(http(200, &body[..body.len() / 2]))), "cut short");
    assert_says(&spoiled(&db, |_| Action::Write(http(200, b""))), "cut short");
    assert_says(&spoiled(&db, |_| Action::Write(http(504, b"<html>"))), "A proxy could not get an answer");
}

#[test]
fn an_exception_after_megabytes_fails_the_query_every_time() {
    let db = Database::new();
    let query = db.query("SELECT rand64(), throwIf(number = 600000, 'too late') FROM numbers(700000)");
    assert_says(&query.error(), "too late");
    assert_says(&query.error(), "too late");
}

#[test]
fn data_that_reads_like_an_exception_is_data() {
    let db = Database::new();
    assert_eq!(db.query(&format!("SELECT '{EXCEPTION}'")).run().value(), EXCEPTION);
}

#[test]
fn a_connection_closed_as_it_is_reused_costs_one_retry() {
    let db = Database::new();
    let closes = |request: &Seen| request.reused || request.runs("'always'");
    let proxy = Proxy::new(move |request| if closes(request) { Action::Write(Vec::new()) } else { Action::Relay });
    let source = db.source(proxy.settings(json!({})));
    for n in 0..5 {
        assert_eq!(source.query(&format!("SELECT {n}")).run().value(), n);
    }
    assert!(!proxy.seen(|request| request.reused).is_empty());
    assert_says(&source.query("SELECT 'always'").error(), "no HTTP reply");
    assert_eq!(proxy.seen(|request| request.runs("'always'")).len(), 2);
}

#[test]
fn queries_work_again_after_a_restart() {
    let (db, down) = (Database::new(), Arc::new(AtomicBool::new(true)));
    let is_down = down.clone();
    let proxy = Proxy::new(move |_| if is_down.load(SeqCst) { Action::Write(Vec::new()) } else { Action::Relay });
    let source = db.source(proxy.settings(json!({})));
    for _ in 0..2 {
        assert_eq!(source.query("SELECT 1").try_run().unwrap_err().status, 502);
        down.store(false, SeqCst);
        assert_eq!(source.query("SELECT 1").run().value(), 1);
        down.store(true, SeqCst);
    }
}

#[test]
fn a_server_that_hangs_times_out_and_is_told_to_stop() {
    let db = Database::new();
    let proxy = Proxy::new(|request| if request.runs("'slow'") { Action::Hang } else { Action::Relay });
    let source = db.source_with(User::READER, proxy.settings(json!({"queryTimeout": "2"})), json!({}));
    eventually(|| {
        let failure = source.query("SELECT 'slow'").try_run().unwrap_err();
        assert_eq!(failure.status, 504);
        assert_says(&failure.message, "query timeout of 2s");
        !proxy.seen(|request| request.runs("'slow'")).is_empty()
    });
    let id = proxy.seen(|request| request.runs("'slow'"))[0].target.split("query_id=").last().unwrap().to_owned();
    eventually(|| !proxy.seen(|request| request.sql().contains(&id)).is_empty());
}

#[test]
fn a_cancelled_query_leaves_the_server_and_nothing_replaces_it() {
    if !has_query_log() {
        return;
    }
    let db = Database::new();
    for user in [User::DEFAULT, User::READER] {
        let source = db.source_as(user);
        let sql = format!("SELECT sum(sleep(0.1)) AS {} FROM numbers(100000000)", source.uid);
        let target = json!({"refId": "A", "datasource": {"uid": source.uid}, "rawSql": sql});
        let body = json!({"from": "0", "to": "1", "queries": [target]}).to_string();
        let address = grafana_url().replace("http://", "");
        let mut browser = TcpStream::connect(&address).unwrap();
        let head = format!("POST /api/ds/query HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json");
        write!(browser, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();

        let ours = format!("query_id LIKE 'rollhouse-query-%' AND query LIKE '%{}%'", source.uid);
        let running = || db.sql(&format!("SELECT count() FROM system.processes WHERE {ours}"));
        eventually(|| running() == "1");
        drop(browser);
        eventually(|| running() == "0");
        let started =
            format!("SYSTEM FLUSH LOGS; SELECT count() FROM system.query_log WHERE type = 'QueryStart' AND {ours}");
        assert_eq!(db.sql(&started), "1");
    }
}

#[test]
fn one_connection_serves_many_queries_in_turn() {
    let (db, open) = (Database::new(), Arc::new(AtomicUsize::new(0)));
    let proxy = Proxy::new(move |request| {
        if !request.runs("") {
            return Action::Relay;
        }
        let alone = open.fetch_add(1, SeqCst) == 0;
        let (status, body) = request.relay();
        open.fetch_sub(1, SeqCst);
        Action::Write(http(if alone { status } else { 503 }, &body))
    });
    let source = db.source(proxy.settings(json!({"maxOpenConns": "1"})));
    let queries: Vec<_> = (0..12).map(|n| source.query(&format!("SELECT {n}"))).collect();
    let values: Vec<_> = run_together(&queries).into_iter().map(|answer| answer.unwrap().value()).collect();
    assert_eq!(values, (0..12).collect::<Vec<_>>());
}

#[test]
fn a_running_query_finishes_under_the_settings_that_it_began_with() {
    let (db, held) = (Database::new(), Arc::new(AtomicBool::new(true)));
    let is_held = held.clone();
    let proxy = Proxy::new(move |request| {
        eventually(|| !request.runs("'first'") || !is_held.load(SeqCst));
        Action::Relay
    });
    let threads = |count: u8| proxy.settings(json!({"customSettings": [{"setting": "max_threads", "value": count}]}));
    let source = db.source(threads(3));
    std::thread::scope(|scope| {
        let first = scope.spawn(|| source.query("SELECT getSetting('max_threads'), 'first'").run());
        eventually(|| !proxy.seen(|request| request.runs("'first'")).is_empty());
        let saved = json!({"name": source.uid, "type": "rollhouse-clickhouse-datasource", "access": "proxy", "jsonData": threads(5)});
        assert_eq!(send(source.request(reqwest::Method::PUT, "").json(&saved)).0, 200);
        assert_eq!(source.query("SELECT getSetting('max_threads')").run().value(), 5);
        held.store(false, SeqCst);
        assert_eq!(first.join().unwrap().rows(), json!([[3, "first"]]));
    });
}

#[test]
fn a_reply_does_not_block_a_description_that_waits_for_its_connection() {
    let db = Database::new();
    // The second attempt at a description joins the queue behind the query.
    let refusal = b"Code: 48. DB::Exception: Not here. (NOT_IMPLEMENTED)\n";
    let proxy = Proxy::new(|request| {
        if request.sql().starts_with("DESCRIBE") { Action::Write(http(501, refusal)) } else { Action::Relay }
    });
    let source = db.source(proxy.settings(json!({"maxOpenConns": 1, "rowLimit": 2})));
    for (bytes, runs) in [(1, 1), (900_000, 2)] {
        let sql = format!("SELECT number, repeat('a', {bytes}) FROM numbers(20)");
        let query = source.query(&format!("{sql} SETTINGS output_format_arrow_compression_method = 'none'"));
        assert_eq!(query.run().column("number"), json!([0, 1]));
        assert_eq!(proxy.seen(|request| request.runs(&sql)).len(), runs);
    }
}

#[test]
fn raw_answers_when_a_rollup_goes_between_plan_and_query() {
    let db = rolled_up(3);
    let drop_rollup = format!("DROP TABLE IF EXISTS {}.hourly", db.name);
    let proxy = Proxy::new(move |request| {
        if request.runs("hourly") {
            HTTP.post(clickhouse_url()).body(drop_rollup.clone()).send().unwrap();
        }
        Action::Relay
    });
    let source = db.source(proxy.settings(json!({})));
    assert_eq!(total(&source).run().assert_raw("rewrite_failed").value(), 6);
}

#[test]
fn raw_answers_when_system_tables_may_not_be_read() {
    let db = rolled_up(3);
    for denied in ["system.parts", "system."] {
        let proxy = Proxy::denying(move |sql| sql.contains(denied));
        let answer = total(&db.source(proxy.settings(json!({})))).run();
        assert_eq!((answer.value(), answer.accelerated()), (json!(6), false), "{denied}");
    }
}
