//! The queries that the server has been running.

use serde::Deserialize;

use super::{Asked, Workload};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::quote;
use crate::time::{Interval, SECOND};
use crate::verify::Session;

const UNKNOWN_TABLE: u32 = 60;
/// The shapes that took the most time.
const MAX_SHAPES: usize = 200;

impl Workload {
    /// The SELECTs on the session's database: of each shape the one that read the most, weighed by how often it ran.
    pub async fn of_query_log(session: &Session, range: Interval) -> Result<Self> {
        #[derive(Deserialize)]
        struct Shape {
            sql: String,
            runs: f64,
        }
        let (from, to) = (range.start.max(0) / SECOND, range.end.min(Interval::SUPPORTED.end) / SECOND);
        // Rollhouse's own proofs read every rollup, and are nobody's wish.
        let logged = format!(
            "FROM system.query_log WHERE event_date >= toDate(toDateTime({from})) AND event_time BETWEEN toDateTime({from}) AND toDateTime({to}) \
             AND type = 'QueryFinish' AND query_kind = 'Select' AND is_initial_query AND has(databases, {database}) \
             AND (NOT startsWith(query_id, 'rollhouse-') OR startsWith(query_id, 'rollhouse-query-'))",
            database = quote::string(&session.database),
        );
        let shapes = format!(
            "SELECT argMax(query, read_rows) AS sql, count() AS runs {logged} \
             GROUP BY normalizeQuery(query) ORDER BY sum(query_duration_ms) DESC LIMIT {MAX_SHAPES}"
        );
        let shapes: Vec<Shape> = session.rows(shapes).await.map_err(|error| match error.kind {
            ErrorKind::Server(UNKNOWN_TABLE) => {
                Error::input("This server keeps no system.query_log. Give dashboards instead.")
            }
            _ => error,
        })?;
        let asked = |Shape { sql, runs }| {
            let label = sql.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(80).collect();
            Asked { label, sql, weight: runs, supposed: false }
        };
        let read = session.texts(format!("SELECT DISTINCT arrayJoin(tables) AS text {logged}")).await?;
        Ok(Self { queries: shapes.into_iter().map(asked).collect(), read, is_whole: true })
    }
}
