//! The rollup that would accelerate one query. It is only shown: the plugin creates nothing.

use itertools::Itertools;
use serde_json::{Value, json};

use super::run::Run;
use crate::advise::{Asked, Proposal, Workload, advise, script};
use crate::engine::Engine;
use crate::error::Result;
use crate::verify::{Limits, Session};

pub(super) async fn advice(engine: &Engine, run: Run) -> Result<Value> {
    let asked =
        Asked { label: "This query".to_owned(), sql: run.prepare(engine).await?.sql, weight: 1.0, supposed: false };
    let session = Session::open(engine.client().clone(), "advice", Limits::interactive()).await?;
    let advice = advise(&session, &Workload { queries: vec![asked], ..Workload::default() }, 1).await?;
    let verdict = match (advice.proposals.first(), advice.unserved.first()) {
        (Some(own), _) => format!(
            "Create it, then run: rollhouse backfill {}. For a whole dashboard, rollhouse advise needs fewer rollups.",
            own.table
        ),
        (_, Some(unserved)) => unserved.reason.message.clone(),
        _ => "It needs no new rollup: one that exists fits it.".to_owned(),
    };
    // One query says nothing about which rollups are used.
    let findings =
        advice.findings.iter().filter(|own| own.kind != "unused").map(|own| format!("{}: {}", own.table, own.message));
    let proposal = |own: &Proposal| json!({ "table": own.table.to_string(), "summary": own.summary(), "ddl": script(&own.create), "undo": script(&own.undo) });
    Ok(json!({
        "proposals": advice.proposals.iter().map(proposal).collect_vec(),
        "message": std::iter::once(verdict).chain(findings).join(" "),
    }))
}
