//! Estimates from the newest rows of the real table.

use std::collections::HashMap;
use std::time::Instant;

use itertools::Itertools;
use serde::Deserialize;

use super::design::{Bucket, Design, Site, Stored};
use crate::coverage::Reads;
use crate::error::Result;
use crate::model::Axis;
use crate::sql::print::name;
use crate::sql::{Expr, TableName};
use crate::time::{DAY, Grain, HOUR, Interval, MINUTE};
use crate::verify::Session;

/// The sample is the longest of these that has about so many rows at most.
const WINDOWS: [i64; 4] = [DAY, 6 * HOUR, HOUR, 10 * MINUTE];
const MAX_ROWS: f64 = 2e6;

pub(super) struct Sample<'a> {
    session: &'a Session,
    table: &'a TableName,
    time: &'a Axis,
    /// Of the whole table.
    pub(super) extent: Interval,
    pub(super) rows: u64,
    window: Interval,
}

/// What a design's view does to the sample.
pub(super) struct Trial {
    pub(super) bytes_per_row: f64,
    pub(super) ms_per_million: f64,
}

impl<'a> Sample<'a> {
    /// `None` if the table is empty.
    pub(super) async fn take(session: &'a Session, table: &'a TableName, time: &'a Axis) -> Result<Option<Self>> {
        let Some((extent, rows)) = session.extent(table, time).await? else { return Ok(None) };
        let rate = rows as f64 / extent.length() as f64;
        let fits = |length: &i64| *length as f64 * rate <= MAX_ROWS || *length <= time.reading.grain.length();
        let grain = Grain::fixed(WINDOWS.into_iter().find(fits).unwrap_or(WINDOWS[3]));
        // A stray row from the future must not put the sample there.
        let newest = grain.bucket(extent.end.min(session.now()).max(extent.start + 1) - 1);
        let whole = grain.bucket(newest.start - 1);
        let mut sample = Self { session, table, time, extent, rows, window: whole };
        for window in [whole, newest, extent] {
            sample.window = window;
            if !session.texts(format!("SELECT '' AS text FROM {} LIMIT 1", sample.source())).await?.is_empty() {
                break;
            }
        }
        Ok(Some(sample))
    }

    fn within(&self, window: Interval) -> Expr {
        self.time.within(&window.into()).unwrap_or_else(|| Expr::literal(1))
    }

    fn source(&self) -> String {
        format!("{} WHERE {}", self.table.sql(), self.within(self.window))
    }

    /// For each grouping, the rollup's rows for each of raw's.
    pub(super) async fn ratios(&self, groupings: &[(&Bucket, &[Expr])]) -> Result<Vec<f64>> {
        #[derive(Deserialize)]
        struct Counted {
            _rows: f64,
            _groups: Vec<f64>,
        }
        let half =
            self.within(Interval::until(Grain::fixed(MINUTE).floor(self.window.start + self.window.length() / 2)));
        let outgrows = |bucket: &Bucket| bucket.grain.length() > self.window.length();
        let counts = |(bucket, dimensions): &(&Bucket, &[Expr])| {
            // A hash of NULL is NULL, which would not be counted.
            let hash = |key: &Expr| key.clone().apply("cityHash64").with("ifNull", Expr::literal(0));
            let key = Expr::call("cityHash64", [&bucket.expr].into_iter().chain(*dimensions).map(hash));
            let all = key.clone().apply("uniqCombined");
            [if outgrows(bucket) { key.with("uniqCombinedIf", half.clone()) } else { all.clone() }, all]
        };
        let groups = groupings.iter().flat_map(counts).join(", ");
        let sql =
            format!("SELECT count() AS _rows, CAST([{groups}], 'Array(UInt64)') AS _groups FROM {}", self.source());
        let Some(counted) = self.session.rows::<Counted>(sql).await?.pop() else { return Ok(Vec::new()) };
        let ratio = |((bucket, _), (in_half, all)): (&(&Bucket, &[Expr]), (&f64, &f64))| {
            // Beyond the sample, groups go on growing as they did from its first half to the whole.
            let times = (bucket.grain.length() as f64 / self.window.length() as f64).max(1.0);
            let growth = (all / in_half.max(1.0)).log2().clamp(0.0, 1.0);
            (all * times.powf(growth) / (counted._rows.max(1.0) * times)).min(1.0)
        };
        Ok(groupings.iter().zip(counted._groups.iter().tuples()).map(ratio).collect())
    }

    /// For each filter, what raw's index leaves to be read.
    pub(super) async fn reads(&self, filters: Vec<&Vec<Expr>>) -> HashMap<Vec<Expr>, Reads> {
        let (table, mut known) = ((self.table, self.time, self.rows as f64), HashMap::new());
        for filter in filters.into_iter().unique().collect_vec() {
            let reads = Reads::estimate(&self.session.client, table, filter, self.window.start).await.ok();
            // A value that was made up for a variable matches nothing, or does not fit the column.
            known.extend(reads.filter(|reads| reads.share + reads.floor > 0.0).map(|reads| (filter.clone(), reads)));
        }
        known
    }

    pub(super) async fn try_out(&self, design: &Design, site: &Site<'_>) -> Result<Trial> {
        #[derive(Deserialize)]
        struct Weighed {
            _bytes: Option<f64>,
            _rows: f64,
        }
        let size = |column: &Stored| match column.is_state() {
            true => format!("length(CAST({}, 'String'))", name(&column.name)),
            false => format!("byteSize({})", name(&column.name)),
        };
        let bytes = design.columns(site).iter().map(size).join(" + ");
        let select = design.select(site, &self.source()).replacen("SELECT", "SELECT count() AS _count,", 1);
        let statement =
            self.session.statement(format!("SELECT avg({bytes}) AS _bytes, sum(_count) AS _rows FROM ({select})"));
        let began = Instant::now();
        let weighed = self.session.client.rows::<Weighed>(statement.setting("max_threads", 1)).await?.pop();
        let (bytes, rows) = weighed.map_or((None, 0.0), |weighed| (weighed._bytes, weighed._rows));
        Ok(Trial {
            bytes_per_row: bytes.unwrap_or_default(),
            ms_per_million: began.elapsed().as_secs_f64() * 1e9 / rows.max(1.0),
        })
    }
}
