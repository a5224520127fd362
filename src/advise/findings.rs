//! What is wrong with the rollups that a table already has.

use itertools::Itertools;
use serde::Serialize;

use crate::catalog::{Family, Rollup};
use crate::error::Result;
use crate::reason::Code;
use crate::time::{Interval, timestamp};
use crate::verify::{Session, links, parent};

/// Every insert runs each of a table's views, and writes a part for each.
const MANY_VIEWS: usize = 20;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub table: String,
    pub message: String,
}

fn finding(kind: &'static str, table: impl ToString, message: String) -> Finding {
    Finding { kind, table: table.to_string(), message }
}

pub(super) fn in_definitions(session: &Session, family: &Family) -> Vec<Finding> {
    let whole = family.refused.iter().map(|refused| (&refused.name, &refused.reason));
    let columns = family
        .rollups
        .iter()
        .flat_map(|rollup| rollup.refused_columns.iter().map(|(_, reason)| (&rollup.name, reason)));
    let lossy = whole.chain(columns).filter(|(_, reason)| reason.code == Code::LossyMerge);
    let lossy = lossy
        .map(|(table, reason)| finding("lossy", table, format!("It loses data when parts merge. {}", reason.message)));
    let views = session.catalog.schema.downstream(&family.table.name).iter().filter(|link| !link.refreshable).count();
    let crowded = (views > MANY_VIEWS).then(|| {
        let message = format!("Each insert runs {views} materialized views. Over {MANY_VIEWS}, merge some or drop those that are not used.");
        finding("many_views", &family.table.name, message)
    });
    lossy.chain(crowded).collect()
}

/// `held` and `raw` are the times of the two tables' rows.
pub(super) fn unfilled(rollup: &Rollup, held: Option<Interval>, raw: Interval, session: &Session) -> Option<Finding> {
    let horizon = rollup.retention.as_ref().and_then(|ttl| ttl.horizon(session.now(), &session.catalog.zone));
    let due = rollup.grain().ceil(raw.start.max(horizon.unwrap_or(raw.start)));
    let is_plain = rollup.filter.is_empty() && links(session, rollup).all(|link| !link.refreshable);
    (is_plain && held.is_none_or(|held| held.start > due)).then(|| {
        finding(
            "unfilled",
            &rollup.name,
            format!("It lacks raw's oldest rows. Run: rollhouse backfill {}", rollup.name),
        )
    })
}

/// `used` names the rollups that some query reads or would read.
pub(super) async fn unused(session: &Session, family: &Family, used: &[String]) -> Result<Vec<Finding>> {
    let feeds_another =
        |rollup: &Rollup| session.catalog.schema.links.iter().any(|link| parent(family, link) == Some(rollup));
    let is_used =
        |rollup: &Rollup| [&rollup.name, &rollup.store.table].iter().any(|name| used.contains(&name.to_string()));
    let idle = family
        .rollups
        .iter()
        .filter(|rollup| !is_used(rollup) && !feeds_another(rollup))
        .unique_by(|rollup| &rollup.name)
        .collect_vec();
    let mut findings = Vec::new();
    for rollup in idle {
        let held = session.extent(&rollup.store.table, &rollup.stored_time).await?;
        let raw_begins =
            session.extent(&family.table.name, &rollup.time).await?.map_or(session.now(), |(raw, _)| raw.start);
        let message = match held.filter(|(held, _)| held.start < rollup.grain().floor(raw_begins)) {
            Some(_) => format!(
                "None of these queries uses it, but keep it: it has history from before raw's first row, {:.0}.",
                timestamp(raw_begins)
            ),
            None => "None of these queries uses it. If no others do, dropping it and its view would speed up inserts."
                .to_owned(),
        };
        findings.push(finding("unused", &rollup.name, message));
    }
    Ok(findings)
}
