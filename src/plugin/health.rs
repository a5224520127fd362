//! What "Save & test" reports.

use std::fmt;

use serde::Serialize;

use crate::clickhouse::{Client, Statement};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::plan;

const ACCESS_DENIED: u32 = 497;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    version: String,
    user: String,
    rollups: usize,
    usable_rollups: usize,
    missing_grants: Vec<String>,
    warnings: Vec<String>,
}

pub(super) async fn check(engine: &Engine) -> Result<Report> {
    let client = engine.client();
    let server = client.ping().await?;
    let (rollups, mut missing_grants, may_cancel) =
        tokio::join!(engine.rollups(None), engine.missing_grants(), may_cancel(client));
    let mut warnings = Vec::new();
    if !missing_grants.is_empty() {
        warnings.push(format!("Acceleration and the cache need the grant {}.", missing_grants.join(" and ")));
    }
    if !may_cancel {
        missing_grants.push("SELECT ON system.processes".to_owned());
        warnings.push("Without the grant SELECT ON system.processes, a cancelled query may keep running.".to_owned());
    }
    let rollups = rollups.unwrap_or_else(|error| {
        warnings.push(format!("Rollups cannot be looked for: {error}"));
        Vec::new()
    });
    if !server.is_at_least(24, 8) {
        warnings.push("Rollhouse is made for ClickHouse 24.8 and later.".to_owned());
    }
    if let Err(reason) = plan::check_profile(server.settings.as_ref(), &server.timezone) {
        warnings.push(format!("Nothing is accelerated or cached. {}", reason.message));
    }
    Ok(Report {
        version: server.version.clone(),
        user: server.user.clone(),
        rollups: rollups.len(),
        usable_rollups: rollups.iter().filter(|rollup| rollup.refusal.is_none()).count(),
        missing_grants,
        warnings,
    })
}

/// KILL QUERY finds its query by reading `system.processes` with the user's own rights.
async fn may_cancel(client: &Client) -> bool {
    let probe = client.execute(Statement::new("SELECT query_id FROM system.processes LIMIT 0").purpose("health"));
    !matches!(probe.await, Err(Error { kind: ErrorKind::Server(ACCESS_DENIED), .. }))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connected to ClickHouse {} as {}. ", self.version, self.user)?;
        match (self.rollups, self.usable_rollups) {
            (0, _) => write!(f, "Found no rollups.")?,
            (1, 1) => write!(f, "Found 1 rollup.")?,
            (1, _) => write!(f, "Found 1 rollup, which cannot be used.")?,
            (all, usable) if all == usable => write!(f, "Found {all} rollups.")?,
            (all, usable) => write!(f, "Found {all} rollups, of which {usable} can be used.")?,
        }
        self.warnings.iter().try_for_each(|warning| write!(f, " {warning}"))
    }
}
