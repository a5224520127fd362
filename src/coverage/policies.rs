//! Finding row policies in a query's plan, where they show even to a user who may not list them.

use itertools::Itertools;

use crate::catalog::{Store, is_denied};
use crate::clickhouse::{Client, Statement};
use crate::error::Result;
use crate::reason::{Code, Reason};
use crate::sql::TableName;

/// ClickHouse 24.8 makes the policy the PREWHERE of a query that has none.
const SIGNS: [&str; 2] = ["row level", "prewhere filter column"];

/// The tables of which a policy may hide rows from this user. Raw is the first of `stores`.
pub(super) async fn filtered(client: &Client, stores: &[&Store]) -> Result<Vec<(TableName, Reason)>> {
    let tables: Vec<&TableName> = stores.iter().map(|store| &store.table).unique().collect();
    let together = plan_of(client, &tables).await?;
    let reads_raw =
        together.as_ref().is_some_and(|plan| plan.contains(&format!("({})", words(&tables[0].to_string()))));
    let suspects = if shows_policy(&together) { tables.len() } else { usize::from(!reads_raw) };
    let mut filtered = Vec::new();
    for (index, &table) in tables.iter().enumerate().take(suspects) {
        let plan = if tables.len() == 1 { together.clone() } else { plan_of(client, &[table]).await? };
        let message = if shows_policy(&plan) {
            format!("This user may not see every row of {table}.")
        } else if index == 0 && plan.is_some_and(|plan| plan.contains("nullsource")) {
            // Its rollups may still hold rows, and nothing tells whether this user could have seen them.
            format!("{table} is empty, so only SELECT ON system.row_policies could show that it has no row policy.")
        } else {
            continue;
        };
        filtered.push((table.clone(), Code::RowPolicy.because(message)));
    }
    Ok(filtered)
}

/// `None` if the user may not read one of the tables.
async fn plan_of(client: &Client, tables: &[&TableName]) -> Result<Option<String>> {
    let select = |table: &&TableName| format!("SELECT 1 FROM {} WHERE materialize(1)", table.sql());
    let explain = Statement::new(format!("EXPLAIN actions = 1 {}", tables.iter().map(select).join(" UNION ALL ")));
    match client.bytes(explain.purpose("watch"), "TSVRaw").await {
        Ok(plan) => Ok(Some(words(&String::from_utf8_lossy(&plan)))),
        Err(error) if is_denied(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn words(text: &str) -> String {
    text.to_lowercase().replace('-', " ")
}

fn shows_policy(plan: &Option<String>) -> bool {
    plan.as_ref().is_none_or(|plan| SIGNS.iter().any(|sign| plan.contains(sign)))
}
