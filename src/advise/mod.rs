//! Proposing the few rollups that save the most.
//!
//! Each query says what it needs. Those needs and their unions are the candidates, sized on a sample of the real
//! table. The catalog reads each candidate's DDL and the planner prices each query with it, so a proposal is one that
//! the plugin will take.

mod choose;
mod design;
mod findings;
mod log;
mod need;
mod pricing;
mod sample;
mod table;

use std::collections::BTreeMap;

pub use findings::Finding;
use indicatif::{HumanBytes, HumanCount};
use itertools::Itertools;
use serde::Serialize;

use self::table::Reader;
use crate::error::Result;
use crate::plan;
use crate::reason::{Code, Reason};
use crate::sql::{self, TableName};
use crate::verify::Session;

/// For each raw table, unless the user says otherwise.
pub const MAX_ROLLUPS: usize = 4;

#[derive(Debug, Clone)]
pub struct Asked {
    pub label: String,
    pub sql: String,
    /// How often it runs, compared with the others.
    pub weight: f64,
    /// It is what a panel would ask if a viewer changed something, so nothing is said about it.
    pub supposed: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Workload {
    pub queries: Vec<Asked>,
    /// Tables that are known to be read, as `database.name`.
    pub read: Vec<String>,
    /// It stands for everything that the database is asked, so rollups of tables that it never reads are judged too.
    pub is_whole: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Advice {
    pub proposals: Vec<Proposal>,
    /// The queries that stay on raw.
    pub unserved: Vec<Unserved>,
    pub findings: Vec<Finding>,
}

/// Its figures are estimates.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    #[serde(serialize_with = "as_text")]
    pub table: TableName,
    pub on_cluster: bool,
    pub grain: String,
    pub dimensions: Vec<String>,
    pub serves: Vec<String>,
    pub rows: u64,
    pub raw_rows: u64,
    /// Before compression.
    pub bytes: u64,
    /// Of the queries that it serves, against what they cost today.
    pub speedup: f64,
    /// Of one core, for its view to aggregate a million inserted rows.
    pub insert_ms_per_million: f64,
    pub create: Vec<String>,
    pub undo: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Unserved {
    pub query: String,
    pub reason: Reason,
}

fn as_text<S: serde::Serializer>(table: &TableName, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(table)
}

impl Unserved {
    fn of(asked: &Asked, reason: Reason) -> Option<Self> {
        (!asked.supposed).then(|| Self { query: asked.label.clone(), reason })
    }
}

impl Proposal {
    pub fn summary(&self) -> String {
        let by = if self.dimensions.is_empty() { String::new() } else { format!(" by {}", self.dimensions.join(", ")) };
        format!(
            "Buckets of {}{by}. About {:.1} times faster, with {} rows for raw's {} ({} before compression), and {:.0} ms more for each million rows inserted.",
            self.grain,
            self.speedup,
            HumanCount(self.rows),
            HumanCount(self.raw_rows),
            HumanBytes(self.bytes),
            self.insert_ms_per_million,
        )
    }
}

/// Statements as a script.
pub fn script(statements: &[String]) -> String {
    statements.iter().map(|statement| format!("{statement};")).join("\n")
}

/// At most `most` new rollups for each table. It only reads.
pub async fn advise(session: &Session, workload: &Workload, most: usize) -> Result<Advice> {
    let (mut advice, catalog) = (Advice::default(), &session.catalog);
    let statements = workload.queries.iter().map(|asked| sql::parse(&asked.sql)).collect_vec();
    let mut by_table: BTreeMap<TableName, Vec<Reader>> = BTreeMap::new();
    let mut used = workload.read.clone();
    for (asked, statement) in workload.queries.iter().zip(&statements) {
        let statement = match statement {
            Ok(statement) => statement,
            Err(error) => {
                let reason =
                    Code::UnsupportedSql.because(format!("It is not a SELECT that Rollhouse can read. {error}."));
                advice.unserved.extend(Unserved::of(asked, reason));
                continue;
            }
        };
        let tables = statement.tables(&session.database);
        used.extend(tables.iter().map(TableName::to_string));
        let blocks = plan::aggregated_tables(statement, &catalog.functions, &session.database);
        // A query that names a rollup has been served, by its author or by the plugin.
        let is_rollup = |table| catalog.schema.feeders(table).any(|link| link.select.contains("GROUP BY"));
        if tables.iter().any(is_rollup) {
            continue;
        }
        if blocks.is_empty() {
            advice.unserved.extend(Unserved::of(
                asked,
                Code::NotAggregating.because("It does not aggregate the rows of a table."),
            ));
        }
        for (table, selects) in blocks.into_iter().map(|(index, table)| (table, index)).into_group_map() {
            by_table.entry(table).or_default().push(Reader { asked, statement, selects });
        }
    }

    let mut families = Vec::new();
    for (table, readers) in &by_table {
        let Some(loaded) = catalog.family(&session.client, table).await? else {
            let missing = |reader: &Reader| {
                Unserved::of(reader.asked, Code::NoRollup.because(format!("There is no table {table}.")))
            };
            advice.unserved.extend(readers.iter().filter_map(missing));
            continue;
        };
        used.extend(table::advise(session, &loaded.family, readers, most, &mut advice).await?);
        families.push(loaded.family);
    }
    if workload.is_whole {
        families.extend(session.families(|link| link.source.database == session.database).await?);
    }
    for family in families.iter().unique_by(|family| &family.table.name).collect_vec() {
        advice.findings.extend(findings::in_definitions(session, family));
        advice.findings.extend(findings::unused(session, family, &used).await?);
    }
    advice.findings = advice.findings.into_iter().unique_by(|own| (own.table.clone(), own.message.clone())).collect();
    Ok(advice)
}
