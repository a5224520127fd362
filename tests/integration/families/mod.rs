//! Five kinds of schema that people really have, each of which must work with no configuration.
//!
//! A family's folder holds `raw.sql`, `rollups.sql` and `rows.sql`. The last inserts `rows` rows, spread evenly over
//! `seconds` seconds from the Unix time `start`, and always the same ones for a `seed`. These are query parameters.

pub(crate) mod dashboard;
mod revenue;
mod tenant_events;
mod traces;
mod vitals_long;
mod vitals_wide;

use jiff::Timestamp;

use crate::support::*;

const DAY_MS: i64 = 86_400_000;
/// The rows end before today, and begin within the shortest TTL.
const DAYS: i64 = 75;
/// The rollups are created at noon of this day, and never get the rows before it.
const ROLLUPS_CREATED: i64 = 5;
const ROWS_A_DAY: i64 = 1000;

/// Days count from the first that has rows.
struct Family {
    db: Database,
    start: i64,
}

/// Loads the family in the calling module's folder.
macro_rules! load {
    () => {
        Family::load(include_str!("raw.sql"), include_str!("rollups.sql"), include_str!("rows.sql"))
    };
}
use load;

impl Family {
    fn load(raw: &str, rollups: &str, rows: &str) -> Self {
        let today = Timestamp::now().as_millisecond() / DAY_MS;
        let family = Self { db: Database::with(raw), start: (today - DAYS) * DAY_MS };
        let created = family.at(ROLLUPS_CREATED, "12:00");
        family.insert(rows, family.start, created);
        family.db.sql_with(rollups, &[("allow_experimental_refreshable_materialized_view", 1)]);
        family.insert(rows, created, family.at(DAYS, "00:00"));
        family
    }

    fn insert(&self, rows: &str, from: i64, to: i64) {
        let parameters = [
            ("param_start", from / 1000),
            ("param_seconds", (to - from) / 1000),
            ("param_rows", (to - from) * ROWS_A_DAY / DAY_MS),
            ("param_seed", from - self.start),
        ];
        self.db.sql_with(rows, &parameters);
    }

    fn at(&self, day: i64, time: &str) -> i64 {
        self.start + day * DAY_MS + ms(&format!("1970-01-01 {time}"))
    }

    /// From a morning to an afternoon, with neither end on a bucket's edge.
    fn over(&self, first_day: i64, last_day: i64, sql: &str) -> Query<'_> {
        self.db.query(sql).range_ms(self.at(first_day, "07:23:41.317"), self.at(last_day, "16:47:09.863"))
    }

    fn over_four_weeks(&self, sql: &str) -> Query<'_> {
        self.over(30, 58, sql)
    }

    /// From the morning to the afternoon of one day.
    fn within_a_day(&self, sql: &str) -> Query<'_> {
        self.over(40, 40, sql)
    }

    /// Raw answers for the days before the rollups, and `rollup` joins in where a range goes past them.
    #[track_caller]
    fn assert_serves_only_what_it_covers(&self, rollup: &str, sql: &str) {
        self.over(0, ROLLUPS_CREATED - 1, sql).equals_raw().assert_raw("not_covered");

        let answer = self.over(1, 20, sql).equals_raw();
        answer.assert_uses(rollup);
        // An empty bucket is covered too, but every family has rows in the last quarter of an hour before noon.
        let lacks_rows_after = self.at(ROLLUPS_CREATED, "11:45");
        let segments = answer.indicator()["segments"].as_array().unwrap();
        let early = segments.iter().filter(|segment| segment["from"].as_i64().unwrap() < lacks_rows_after);
        for segment in early {
            let table = segment["table"].as_str().unwrap().split_once('.').unwrap().1;
            assert!(!answer.rollups_used().contains(table), "read for rows that it never got: {segment}");
        }
    }
}
