//! The advice for one raw table: needs, candidates, prices, and the choice among them.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::choose::choose;
use super::design::{Bucket, Design, Site, follows, reduced, unused};
use super::need::{Need, time_of};
use super::pricing::{Filled, Pricer, discover, spread};
use super::sample::Sample;
use super::{Advice, Asked, Proposal, Unserved, findings};
use crate::catalog::{Family, Retention, Rollup, Store, Types};
use crate::coverage::Reads;
use crate::error::Result;
use crate::model::{Axis, Block, Context};
use crate::plan::Plan;
use crate::plan::indicator::Status;
use crate::reason::{Code, Reason};
use crate::sql::select::Statement;
use crate::sql::types::Type;
use crate::sql::{Expr, TableName, quote};
use crate::time::DAY;
use crate::verify::Session;

const MAX_DIMENSION_SETS: usize = 48;
/// A rollup with more rows than this for each of raw's is only a second copy.
const MAX_RATIO: f64 = 0.5;
/// A query left on raw grows with the table and one on a rollup does not, so it counts for more than it costs today.
const ON_RAW: f64 = 2.0;

/// A query with the places of its SELECTs that aggregate the table.
pub(super) struct Reader<'a> {
    pub(super) asked: &'a Asked,
    pub(super) statement: &'a Statement<'a>,
    pub(super) selects: Vec<usize>,
}

struct Wanting<'a> {
    reader: &'a Reader<'a>,
    needs: Vec<Need>,
    reads: Reads,
}

struct Advisor<'a> {
    session: &'a Session,
    raw: &'a Store,
    time: &'a Axis,
    sample: Sample<'a>,
    pricer: Pricer<'a>,
    queries: Vec<Wanting<'a>>,
    existing: Vec<Filled>,
    types: HashMap<Expr, Type>,
}

/// Adds to the advice, and gives the existing rollups that would serve some query.
pub(super) async fn advise(
    session: &Session,
    family: &Family,
    readers: &[Reader<'_>],
    most: usize,
    advice: &mut Advice,
) -> Result<Vec<String>> {
    let context = Context { now: Some(session.now()), ..session.catalog.context() };
    let mut give_up = |reader: &Reader, reason: Reason| advice.unserved.extend(Unserved::of(reader.asked, reason));
    let blocks = |reader: &Reader| -> Result<Vec<Block>, Reason> {
        family.raw.as_ref().map_err(Reason::clone)?;
        reader.selects.iter().map(|&index| Block::read(reader.statement, index, &family.table, context)).collect()
    };
    let all = readers.iter().filter_map(|reader| blocks(reader).ok()).flatten();
    let times = all.filter_map(|block| time_of(&block, &family.table, context)).collect_vec();
    let time = times.iter().max_by_key(|time| times.iter().filter(|other| other == time).count());
    let mut queries = Vec::new();
    for reader in readers {
        let timeless =
            || Code::NoRollup.because(format!("{} has no time column that is not nullable.", family.table.name));
        let need = |block: &Block| Need::of(block, &family.table, time.ok_or_else(timeless)?, context);
        match blocks(reader).and_then(|blocks| blocks.iter().map(need).collect()) {
            Ok(needs) => queries.push(Wanting { reader, needs, reads: Reads::ALL }),
            Err(reason) => give_up(reader, reason),
        }
    }
    let (Ok(raw), Some(time)) = (&family.raw, time) else { return Ok(Vec::new()) };
    let Some(sample) = Sample::take(session, &raw.table, time).await? else {
        queries.iter().for_each(|own| {
            give_up(own.reader, Code::Costlier.because(format!("{} has no rows to go by.", raw.table)))
        });
        return Ok(Vec::new());
    };
    let reads = sample.reads(queries.iter().map(|own| &own.needs[0].filter).collect_vec()).await;
    queries.iter_mut().for_each(|own| own.reads = reads.get(&own.needs[0].filter).copied().unwrap_or(Reads::ALL));

    let mut existing = Vec::new();
    for rollup in &family.rollups {
        let held = session.extent(&rollup.store.table, &rollup.stored_time).await?;
        advice.findings.extend(findings::unfilled(rollup, held.map(|(extent, _)| extent), sample.extent, session));
        let (extent, rows) = held.unwrap_or((sample.extent, 0));
        existing.push(Filled::new(rollup.clone(), extent, rows));
    }
    let pricer = Pricer { family, raw: spread(sample.extent, sample.rows), context, database: &session.database };
    Advisor { session, raw, time, sample, pricer, queries, existing, types: HashMap::new() }.run(most, advice).await
}

fn uses(plan: &Plan) -> impl Iterator<Item = &String> {
    plan.indicator.rollups.iter().filter(|verdict| verdict.status == Status::Used).map(|verdict| &verdict.table)
}

impl Advisor<'_> {
    async fn run(&mut self, most: usize, advice: &mut Advice) -> Result<Vec<String>> {
        let today = self.queries.iter().map(|query| self.plan(query, &[])).collect_vec();
        let (designs, ratios): (Vec<_>, Vec<_>) = self.candidates().await?.into_iter().unzip();
        let names = (0..designs.len()).map(|index| self.name(format!("candidate_{index}"))).collect_vec();
        let candidates = self.supposed(&designs, &ratios, &names).await?;

        let price = |query: &Wanting, plan: &Plan| {
            query.reader.asked.weight * plan.price * if plan.indicator.accelerated { 1.0 } else { ON_RAW }
        };
        let without = self.queries.iter().zip(&today).map(|(query, plan)| price(query, plan)).collect_vec();
        let prices = |(design, filled): (&Design, &Option<Filled>)| {
            let price = |query: &Wanting| match filled {
                Some(filled) if query.needs.iter().any(|need| serves(&design.bucket, &design.dimensions, need)) => {
                    price(query, &self.plan(query, &[filled]))
                }
                _ => f64::INFINITY,
            };
            self.queries.iter().map(price).collect_vec()
        };
        let with = designs.iter().zip(&candidates).map(prices).collect_vec();
        let chosen = choose(&without, &with, most);

        // Each keeps only the measures of the queries that it is best for.
        let best_for = |query: usize| chosen.iter().copied().min_by(|&a, &b| with[a][query].total_cmp(&with[b][query]));
        let trimmed = |&candidate: &usize| {
            let own = self
                .queries
                .iter()
                .enumerate()
                .filter(|(at, query)| query.needs.len() > 1 || best_for(*at) == Some(candidate));
            let Design { bucket, dimensions, .. } = &designs[candidate];
            (design(bucket, dimensions, own.map(|(_, query)| query)), ratios[candidate])
        };
        let (designs, ratios): (Vec<_>, Vec<_>) = chosen.iter().map(trimmed).unzip();
        let listed = format!(
            "SELECT name AS text FROM system.tables WHERE database = {}",
            quote::string(&self.raw.table.database)
        );
        let mut taken: HashSet<String> = self.session.texts(listed).await?.into_iter().collect();
        let names =
            designs.iter().map(|own| self.name(unused(&own.suggested_name(&self.raw.table), &mut taken))).collect_vec();
        let filled = self.supposed(&designs, &ratios, &names).await?;
        let after =
            self.queries.iter().map(|query| self.plan(query, &filled.iter().flatten().collect_vec())).collect_vec();

        for ((design, ratio), name) in designs.iter().zip(ratios).zip(&names) {
            let served =
                (0..after.len()).filter(|&query| uses(&after[query]).contains(&name.to_string())).collect_vec();
            let total = |plans: &[Plan]| {
                served.iter().map(|&query| self.queries[query].reader.asked.weight * plans[query].price).sum::<f64>()
            };
            if !served.is_empty() {
                let serves =
                    served.iter().map(|&query| self.queries[query].reader.asked.label.clone()).unique().collect();
                advice.proposals.push(self.proposal(design, name, ratio, serves, total(&today) / total(&after)).await?);
            }
        }
        for (at, (query, plan)) in
            self.queries.iter().zip(&after).enumerate().filter(|(_, (_, plan))| !plan.indicator.accelerated)
        {
            let reason = match &plan.indicator.reason {
                Some(own)
                    if [Code::UnsupportedSql, Code::UnsupportedFunction, Code::UnsupportedSetting]
                        .contains(&own.code) =>
                {
                    own.clone()
                }
                _ if query
                    .needs
                    .iter()
                    .any(|need| Bucket::for_need(need, self.time, self.pricer.context).is_empty()) =>
                {
                    Code::Granularity
                        .because("Its step is not a whole number of minutes. Give the panel a minimum interval.")
                }
                _ if with.iter().any(|prices| prices[at] < without[at]) => {
                    Code::Costlier.because("One more rollup would serve it, but is over the limit or saves too little.")
                }
                _ => Code::Costlier
                    .because("No rollup would beat raw: the range has few rows or nearly as many groups, or its edges read most of raw."),
            };
            advice.unserved.extend(Unserved::of(query.reader.asked, reason));
        }
        Ok(after.iter().flat_map(uses).cloned().collect())
    }

    fn name(&self, name: String) -> TableName {
        TableName::new(&self.raw.table.database, name)
    }

    fn plan(&self, query: &Wanting, new: &[&Filled]) -> Plan {
        self.pricer.plan(
            query.reader.statement,
            query.reads,
            &self.existing.iter().chain(new.iter().copied()).collect_vec(),
        )
    }

    fn site(&self) -> Site<'_> {
        let (context, now) = (self.session.catalog.context(), self.session.now());
        let horizon =
            Retention::of(&self.raw.local, self.time, false, context).and_then(|ttl| ttl.horizon(now, context.zone));
        Site { raw: self.raw, types: &self.types, raw_days: horizon.map(|horizon| (now - horizon + DAY / 2) / DAY) }
    }

    /// Each need's own dimensions and the unions of those, at each grain that some need suggests, with their sizes.
    async fn candidates(&self) -> Result<Vec<(Design, f64)>> {
        let heaviest_first =
            self.queries.iter().sorted_by(|a, b| b.reader.asked.weight.total_cmp(&a.reader.asked.weight));
        let needs = heaviest_first.flat_map(|query| &query.needs).collect_vec();
        let own = needs
            .iter()
            .map(|need| reduced(need.dimensions.clone()))
            .unique()
            .take(MAX_DIMENSION_SETS / 2)
            .collect_vec();
        let unions = (2..=3)
            .flat_map(|size| own.iter().combinations(size))
            .map(|sets| reduced(sets.into_iter().flatten().cloned()));
        let unions = unions.unique().sorted_by_key(Vec::len);
        let sets = own
            .iter()
            .cloned()
            .chain([reduced(own.concat())])
            .chain(unions)
            .unique()
            .take(MAX_DIMENSION_SETS)
            .collect_vec();
        let suggested =
            needs.iter().map(|need| (need, Bucket::for_need(need, self.time, self.pricer.context))).collect_vec();
        let mut groupings: Vec<(&Bucket, &[Expr])> = Vec::new();
        for (set, (need, buckets)) in sets.iter().cartesian_product(&suggested) {
            let fitting = buckets.iter().filter(|bucket| serves(bucket, set, need));
            groupings.extend(fitting.map(|bucket| (bucket, set.as_slice())));
        }
        let groupings = groupings.into_iter().unique_by(|(bucket, set)| (&bucket.expr, *set)).collect_vec();
        let ratios = self.sample.ratios(&groupings).await?;
        let small = groupings.into_iter().zip(ratios).filter(|(_, ratio)| *ratio <= MAX_RATIO);
        Ok(small.map(|((bucket, set), ratio)| (design(bucket, set, self.queries.iter()), ratio)).collect())
    }

    /// The designs as the catalog would see them, once filled.
    async fn supposed(
        &mut self,
        designs: &[Design],
        ratios: &[f64],
        names: &[TableName],
    ) -> Result<Vec<Option<Filled>>> {
        let mut asked = designs.iter().flat_map(Design::typed).collect_vec();
        let mut rollups: Vec<Option<Rollup>> = Vec::new();
        // A type can lead to one more question about the same column.
        for _ in 0..3 {
            let unknown = asked.into_iter().unique().filter(|expr| !self.types.contains_key(expr)).collect_vec();
            let found = self.session.catalog.types_of(&self.session.client, &self.raw.table, &unknown).await?;
            if found.is_empty() && !rollups.is_empty() {
                break;
            }
            self.types.extend(found);
            let (site, types) = (self.site(), Types { known: self.types.clone(), ..Types::default() });
            rollups = designs
                .iter()
                .zip(names)
                .map(|(design, name)| discover(design, &site, name, &types, self.pricer.context))
                .collect();
            asked = types.asked.take();
        }
        let filled = |(rollup, ratio): (Option<Rollup>, &f64)| {
            Some(Filled::new(rollup?, self.sample.extent, (self.sample.rows as f64 * ratio) as u64))
        };
        Ok(rollups.into_iter().zip(ratios).map(filled).collect())
    }

    async fn proposal(
        &self,
        design: &Design,
        name: &TableName,
        ratio: f64,
        serves: Vec<String>,
        speedup: f64,
    ) -> Result<Proposal> {
        let site = self.site();
        let (trial, rows) = (self.sample.try_out(design, &site).await?, self.sample.rows as f64 * ratio);
        let (create, undo) = design.ddl(&site, name);
        Ok(Proposal {
            table: name.clone(),
            on_cluster: self.raw.cluster.is_some(),
            grain: design.bucket.grain.to_string(),
            dimensions: design.dimensions.iter().map(Expr::to_string).collect(),
            serves,
            rows: rows as u64,
            raw_rows: self.sample.rows,
            bytes: (rows * trial.bytes_per_row) as u64,
            speedup,
            insert_ms_per_million: trial.ms_per_million,
            create,
            undo,
        })
    }
}

fn serves(bucket: &Bucket, dimensions: &[Expr], need: &Need) -> bool {
    bucket.serves(need) && need.dimensions.iter().all(|own| follows(own, dimensions))
}

/// The design with these buckets and dimensions, for those of the queries' needs that it can serve.
fn design<'a>(bucket: &Bucket, dimensions: &[Expr], queries: impl Iterator<Item = &'a Wanting<'a>>) -> Design {
    let needs = queries.flat_map(|query| query.needs.iter().map(|need| (need, query.reader.asked.weight)));
    Design::new(bucket, dimensions, &needs.filter(|(need, _)| serves(bucket, dimensions, need)).collect_vec())
}
