//! A database with a schema and a history, all drawn from one seed.

use super::clock::{Clock, DAY};
use super::dice::Dice;
use super::direct::Direct;
use super::schema::{Rollup, raw_table};
use crate::support::*;

/// On so few rows, threads, logs, profilers and the compiler would be much of the cost.
pub(super) const FRUGAL: [(&str, &str); 7] = [
    ("max_threads", "1"),
    ("log_queries", "0"),
    ("compile_expressions", "0"),
    ("compile_aggregate_expressions", "0"),
    ("compile_sort_description", "0"),
    ("query_profiler_real_time_period_ns", "0"),
    ("query_profiler_cpu_time_period_ns", "0"),
];

pub(super) fn options() -> Value {
    let settings = FRUGAL.map(|(name, value)| json!({ "setting": name, "value": value }));
    json!({ "proofBudgetPercent": 10_000, "customSettings": settings })
}

pub(super) struct World {
    pub(super) seed: u64,
    pub(super) clock: Clock,
    pub(super) rollups: Vec<Rollup>,
    /// Every row has gone through every view, once.
    pub(super) healthy: bool,
    /// Every statement that made it.
    pub(super) script: Vec<String>,
    pub(super) source: DataSource,
    pub(super) direct: Option<Direct>,
    db: Database,
    rows: i64,
}

impl World {
    pub(super) fn draw(dice: &mut Dice, seed: u64, in_process: bool) -> Self {
        let (db, clock) = (Database::new(), Clock::draw(dice));
        let (source, direct) = (db.source(options()), in_process.then(|| Direct::new(&db.name)));
        let healthy = dice.percent(50);
        let mut world =
            Self { seed, clock, rollups: Vec::new(), healthy, script: Vec::new(), source, direct, db, rows: 0 };
        world.run(raw_table(dice, &world.clock));
        let (first, last) = world.extent();
        let wanted = dice.between(2, 4) as usize;
        let mut late = !healthy && dice.percent(40);
        for attempt in 0.. {
            if world.rollups.len() + 1 == wanted && std::mem::take(&mut late) {
                world.insert(dice, 200, first, world.clock.centre - DAY);
            }
            // The server refuses some: a sum of a text, or a column that merges would spoil.
            let rollup = Rollup::draw(dice, &world.clock, format!("r{attempt}"), &world.rollups);
            if rollup.statements.iter().all(|statement| world.attempt(statement.clone()).is_ok()) {
                world.rollups.push(rollup);
            }
            if world.rollups.len() == wanted {
                break;
            }
        }
        let rows = *dice.pick(&[150, 300, 300, 1500]);
        world.insert(dice, rows, first, last);
        world.insert(dice, rows / 3, world.clock.centre - DAY, world.clock.centre + DAY);
        for _ in 0..dice.between(0, 2) {
            world.change(dice);
        }
        world
    }

    pub(super) fn extent(&self) -> (i64, i64) {
        (self.clock.centre - self.clock.reach, self.clock.centre + self.clock.reach)
    }

    fn attempt(&mut self, statement: String) -> Result<(), String> {
        self.db.try_sql(&statement)?;
        self.script.push(statement);
        Ok(())
    }

    fn run(&mut self, statement: String) {
        if let Err(error) = self.attempt(statement.clone()) {
            panic!("world {}: {error}\n{};\n{statement}", self.seed, self.script.join(";\n"));
        }
    }

    /// Most rows lie on the start of a quarter of an hour, an hour or a day, or right beside it.
    fn insert(&mut self, dice: &mut Dice, rows: i64, from: i64, to: i64) {
        let salt = dice.between(0, 1 << 30);
        let hash = |column: u8, below: i64| format!("toInt64(cityHash64(number, {salt}, {column}) % {below})");
        let among =
            |column: u8, values: &str| format!("[{values}][1 + {}]", hash(column, values.split(", ").count() as i64));
        let step = among(0, "1, 900, 3600, 3600, 3600, 86400");
        let millis = format!(
            "intDiv({from} + {}, {step}) * {step} * 1000 + {}",
            hash(1, to - from + 1),
            among(2, "0, 0, 0, -1, 1, -1000, 1000, 999")
        );
        let values = [
            self.clock.value(&millis),
            "number".into(),
            among(
                3,
                if self.script[0].contains("Nullable(String)") {
                    "'a', 'a', 'b', 'c', NULL"
                } else {
                    "'a', 'a', 'b', 'c'"
                },
            ),
            among(4, "200, 200, 404, 500, NULL"),
            among(5, "'/a', '/A', '/b?q=1', ''"),
            among(6, "1, 2.5, -3, 100"),
            format!("if({} = 0, NULL, ({} - 400) / 8)", hash(7, 5), hash(8, 4000)),
            format!("if({} = 0, NULL, exp({} / 1000) - 2)", hash(9, 9), hash(10, 9000)),
            among(11, "0, 0, 1, 3, 7, 200, 255, NULL"),
            format!("if({} = 0, NULL, toDecimal64({} - 900, 2) / 100)", hash(12, 6), hash(13, 90_000)),
            format!("nullIf({}, 1)", hash(14, 60)),
            format!("arrayMap(x -> x * {} - 4, range({}))", hash(15, 9), hash(16, 3)),
            format!("map('plan', {})", among(17, "'free', 'paid', ''")),
            format!("map({}, {})", among(18, "'x', 'y', 'z'"), hash(19, 4)),
        ];
        let columns = "ts, id, site, status, path, price, v, w, n, amount, user, xs, attrs, hits";
        self.run(format!(
            "INSERT INTO ev ({columns}) SELECT {} FROM numbers({}, {rows})",
            values.join(", "),
            self.rows
        ));
        self.rows += rows;
    }

    /// One more event of its history. In a healthy world it is a late insert or a merge.
    pub(super) fn change(&mut self, dice: &mut Dice) {
        let (first, last) = self.extent();
        let from = dice.between(first, last);
        let to = from + dice.pick(&[600, 7200, DAY]);
        let [low, high] = [from, to].map(|second| self.clock.value(&format!("{second}000")));
        let period = format!("ts >= {low} AND ts <= {high}");
        let rollup = dice.pick(&self.rollups).clone();
        let name = &rollup.name;
        match dice.between(0, if self.healthy { 2 } else { 9 }) {
            0 => self.insert(dice, 20, from, to),
            1 => self.run("OPTIMIZE TABLE ev FINAL".into()),
            3 => self.run(format!("DELETE FROM ev WHERE {period} AND id % 3 = 0")),
            4 => self.run(format!("ALTER TABLE ev DELETE WHERE {period} SETTINGS mutations_sync = 1")),
            5 | 6 => {
                let update =
                    dice.text("{v = v + 1|site = 'b'|status = 404|n = 9|amount = 1|user = '77'|xs = [50]|w = 0.5}");
                self.run(format!("ALTER TABLE ev UPDATE {update} WHERE {period} SETTINGS mutations_sync = 1"));
            }
            7 if rollup.direct => {
                let twice = rollup.select.replacen(
                    "FROM ev",
                    &format!(
                        "FROM (SELECT *{} FROM ev WHERE {period})",
                        if self.clock.has_day { " EXCEPT (day), day" } else { "" }
                    ),
                    1,
                );
                self.run(format!("INSERT INTO {name} {twice}"));
            }
            8 if rollup.direct => {
                self.run(format!("DETACH TABLE {name}_view SYNC"));
                self.insert(dice, 20, from, to);
                self.run(format!("ATTACH TABLE {name}_view"));
            }
            9 if self.script[0].contains("BY toYYYYMM") => {
                let month = self.db.sql(
                    "SELECT min(partition_id) FROM system.parts WHERE database = '$db' AND table = 'ev' AND active",
                );
                self.run(format!("ALTER TABLE ev DROP PARTITION ID '{month}'"));
            }
            _ => self.run(format!("OPTIMIZE TABLE {name} FINAL")),
        }
    }
}
