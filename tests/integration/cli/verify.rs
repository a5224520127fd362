use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::*;

fn filled() -> Database {
    let (table, rows) = RAW.split_once(";\n").unwrap();
    Database::with(&format!("{table};\n{HOURLY}{DAILY}{rows}"))
}

/// The drift of each comparison, as `table/against`.
fn drift(db: &Database, arguments: &[&str]) -> Value {
    let found = rollhouse(db, &[&["verify", "--json"], arguments].concat()).exits(UNFINISHED).json();
    let short = |name: &Value| name.as_str().unwrap().split_once('.').unwrap().1.to_owned();
    let verdicts = found["compared"].as_array().unwrap().iter();
    verdicts.map(|own| (format!("{}/{}", short(&own["table"]), short(&own["against"])), own["drift"].clone())).collect()
}

#[test]
fn sound_rollups_pass_also_under_inserts_and_as_a_reader() {
    let (db, stop) = (filled(), AtomicBool::new(false));
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !stop.load(Relaxed) {
                db.sql("INSERT INTO ev SELECT '2026-03-10 12:00:00', 'a', rand() % 100");
            }
        });
        let mut verify = command(&db, &["verify", "--user", User::READER.name]);
        let output = finish(verify.env("CLICKHOUSE_PASSWORD", User::READER.password));
        stop.store(true, Relaxed);
        output
    });
    output
        .exits(0)
        .says(&format!("{0}.daily equals {0}.hourly", db.name))
        .says(&format!("{0}.hourly equals {0}.ev", db.name));
}

#[test]
fn drift_is_given_by_period_with_its_kind() {
    let db = filled();
    db.sql(
        "ALTER TABLE hourly DELETE WHERE toDate(ts) = '2026-03-02' SETTINGS mutations_sync = 1;
        INSERT INTO daily VALUES ('2026-03-05', 10, 0);
        ALTER TABLE ev UPDATE v = v + 1000 WHERE toStartOfHour(ts) = '2026-03-07 08:00:00' SETTINGS mutations_sync = 1",
    );
    let found = drift(&db, &[]);
    let summary = |drift: &Value| json!([drift["from"], drift["kind"], drift["rollupRows"], drift["rawRows"]]);
    let of = |pair: &str| found[pair].as_array().unwrap().iter().map(summary).collect::<Value>();
    assert_eq!(
        of("hourly/ev"),
        json!([["2026-03-02T00:00:00Z", "less", 0, 288], ["2026-03-07T08:00:00Z", "different", 12, 12]])
    );
    assert_eq!(found["hourly/ev"][1]["measures"], json!(["sum(v)", "quantileTDigest(0.5)(v)"]));
    assert_eq!(
        of("daily/ev"),
        json!([["2026-03-05T00:00:00Z", "more", 298, 288], ["2026-03-07T00:00:00Z", "different", 288, 288]])
    );
    assert_eq!(
        of("daily/hourly"),
        json!([["2026-03-02T00:00:00Z", "more", null, null], ["2026-03-05T00:00:00Z", "more", null, null]])
    );

    rollhouse(&db, &["verify", "hourly", "--from", "2026-03-08"]).exits(0);
    rollhouse(&db, &["verify", "hourly", "--to", "2026-03-03"])
        .exits(UNFINISHED)
        .says("holds less, 0 rows against 288");
}

#[test]
fn with_nothing_to_compare_it_fails() {
    let db = Database::with(RAW);
    rollhouse(&db, &["verify"]).exits(1).says("no rollup to compare");
    rollhouse(&db, &["verify", "huorly"]).exits(1).says("huorly");
}
