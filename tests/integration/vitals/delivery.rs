//! A beacon answered 204 is stored once, in raw and in every rollup, whatever fails.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::collector::{Collector, eventually};
use super::relay::{Mode, Relay};
use super::{assert_samples, initialised};
use crate::support::*;

fn beacon(id: u64) -> Value {
    json!({ "name": "LCP", "id": id, "value": 1000 + id, "page_path": format!("/p{}", id % 7) })
}

#[test]
fn an_outage_gets_503_and_what_was_refused_is_not_stored() {
    let (db, relay) = (initialised(), Relay::new(Mode::Down));
    let mut collector = Collector::through(&relay.url, &db, "");
    assert_eq!(collector.post(beacon(1)), 503);
    relay.set(Mode::Up);
    collector.wait_for_health(200);
    assert_eq!(collector.post(beacon(2)), 204);

    relay.set(Mode::Down);
    collector.wait_for_health(503);
    assert_eq!([collector.post(beacon(3)), collector.post(beacon(4))], [503, 503]);
    relay.set(Mode::Up);
    collector.wait_for_health(200);
    assert_eq!(collector.post(beacon(3)), 204);

    assert!(collector.stop("TERM"));
    assert_eq!(db.sql("SELECT arraySort(groupArray(value)) FROM web_vitals").trim(), "[1002,1003]");
    assert_samples(&db, 2);
}

#[test]
fn an_insert_whose_reply_was_lost_counts_once_even_from_the_next_process() {
    let (db, relay) = (initialised(), Relay::new(Mode::LosingInsertReplies));
    let mut collector = Collector::through(&relay.url, &db, "");
    assert_eq!(collector.post(Value::from_iter((0..500).map(beacon))), 204);
    collector.wait_for_health(503);
    assert_samples(&db, 500);
    collector.stop("KILL");
    assert_eq!(collector.spool().read_dir().unwrap().count(), 1);

    relay.set(Mode::Up);
    collector.start_again();
    assert_eq!([collector.post(beacon(7)), collector.post(beacon(500))], [204, 204]);
    assert!(collector.stop("TERM"));
    assert_samples(&db, 501);
    assert_eq!(collector.spool().read_dir().unwrap().count(), 0);
}

#[test]
fn an_insert_that_failed_in_one_rollup_is_completed_by_its_retry() {
    let db = initialised();
    let mut collector = Collector::start(&db, "");
    db.sql("INSERT INTO web_vitals_country_1h (ts, metric) VALUES (now(), 'filler')");
    db.sql("ALTER TABLE web_vitals_country_1h MODIFY SETTING max_parts_in_total = 1");
    assert_eq!(collector.post(Value::from_iter((0..100).map(beacon))), 204);
    collector.wait_for_health(503);

    db.sql("ALTER TABLE web_vitals_country_1h RESET SETTING max_parts_in_total");
    collector.wait_for_health(200);
    assert!(collector.stop("TERM"));
    assert_samples(&db, 100);
}

#[test]
fn exactly_the_answered_beacons_survive_sigterm_under_load() {
    let db = initialised();
    let mut collector = Collector::start(&db, "--rate-limit 0");
    let (url, next, answered) = (collector.url.clone(), AtomicU64::new(0), AtomicU64::new(0));
    let post = || HTTP.post(&url).json(&beacon(next.fetch_add(1, Relaxed))).send();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while post().is_ok_and(|response| response.status() == 204) {
                    answered.fetch_add(1, Relaxed);
                }
            });
        }
        eventually(|| answered.load(Relaxed) > 1000);
        assert!(collector.stop("TERM"));
    });
    assert_samples(&db, answered.into_inner());
}

#[test]
fn a_spool_that_cannot_be_written_answers_503_and_ends_the_collector() {
    let db = initialised();
    let mut collector = Collector::start(&db, "");
    std::fs::remove_dir(collector.spool()).unwrap();
    assert_eq!(collector.post(beacon(1)), 503);
    assert!(!collector.stop("TERM"));
}
