//! Carrying out a plan, with raw to fall back on.

use std::hash::Hash;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::future::{maybe_done, try_join_all};
use xxhash_rust::xxh3::Xxh3;

use super::planning::{Planned, Wishes, parse};
use super::{Answer, Check, Engine, Request};
use crate::clickhouse::{Statement, Table, is_type_mismatch};
use crate::coverage::QUERIES_GO_FIRST;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::Plan;
use crate::plan::indicator::Note;
use crate::reason::Code;

/// Someone has stopped the query, or it has run out of time. Raw would not do better.
const FINAL_CODES: [u32; 2] = [159, 394];
/// After a rewrite has failed, queries like it go straight to raw for this long.
const SHUN_FOR: Duration = Duration::from_secs(30);
const INDICATOR_BYTES: usize = 4096;

impl Engine {
    pub(super) async fn reuse_or_run(&self, request: &Request, wishes: Wishes) -> Result<Answer> {
        if let Some(mut answer) = self.recent_answer(request, wishes) {
            let message = "The same query had just been answered.".to_owned();
            answer.indicator.notes.push(Note { code: "reused", warning: false, message });
            return Ok(answer);
        }
        if !wishes.always && !self.0.tracker.has_catalog() {
            return Ok(self.keep(request, Box::pin(self.run_while_planning(request, wishes)).await?));
        }
        let answer = match parse(&request.sql) {
            Ok(statement) => Box::pin(self.run_with_siblings(request, &statement, wishes)).await?,
            Err(reason) => self.run(request, Planned::raw(&request.sql, reason), wishes).await?,
        };
        Ok(self.keep(request, answer))
    }

    pub(super) fn recent_answer(&self, request: &Request, wishes: Wishes) -> Option<Answer> {
        wishes.cache.then(|| self.0.recent.get(identity(request), wishes.asked_at))?
    }

    pub(super) fn keep(&self, request: &Request, answer: Answer) -> Answer {
        if let Some(as_of) = answer.reusable_as_of {
            let bytes = answer.table.bytes() + answer.executed_sql.len() + INDICATOR_BYTES;
            self.0.recent.keep(identity(request), &answer, bytes, as_of);
        }
        answer
    }

    /// After a start nothing is proven, so raw nearly always answers, and need not wait for the catalog.
    async fn run_while_planning(&self, request: &Request, wishes: Wishes) -> Result<Answer> {
        let unchanged = Planned::unchanged(Plan { sql: request.sql.clone(), ..Plan::default() });
        let (mut raw, mut planning) =
            (Box::pin(maybe_done(self.execute(request, &unchanged, wishes))), pin!(self.plan(&request.sql, wishes)));
        let planned = tokio::select! {
            planned = &mut planning => planned,
            () = &mut raw => planning.await,
        };
        if planned.plan.rewritten {
            drop(raw);
            return self.run(request, planned, wishes).await;
        }
        raw.as_mut().await;
        let (table, _) = raw.as_mut().take_output().expect("it has ended")?;
        self.fill_cache(&planned);
        Ok(answer(table, &planned.plan))
    }

    pub(super) async fn run(&self, request: &Request, mut planned: Planned, wishes: Wishes) -> Result<Answer> {
        let mut result = match self.recent_failure(request).filter(|_| planned.plan.rewritten) {
            Some(error) => Err(error),
            None => self.run_as_planned(request, &planned, wishes).await,
        };
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::Outdated) {
            planned = Box::pin(self.plan(&request.sql, wishes)).await;
            result = self.run_as_planned(request, &planned, wishes).await;
        }
        let failure = match result {
            Err(error) if planned.plan.rewritten && raw_may_succeed(&error) => error,
            result => return result,
        };
        let reason = Code::RewriteFailed.because(format!("The rewritten query failed, so raw answered. {failure}"));
        let raw = Planned::unchanged(planned.plan.abandoned(&request.sql, reason));
        let (table, _) = self.execute(request, &raw, wishes).await?;
        self.note_failure(request, failure);
        Ok(answer(table, &raw.plan))
    }

    pub(super) async fn run_as_planned(&self, request: &Request, planned: &Planned, wishes: Wishes) -> Result<Answer> {
        let (table, as_of) = self.execute(request, planned, wishes).await?;
        self.fill_cache(planned);
        let reusable_as_of = (wishes.cache && planned.plan.rewritten).then_some(as_of);
        Ok(Answer { reusable_as_of, ..answer(table, &planned.plan) })
    }

    pub(super) fn recent_failure(&self, request: &Request) -> Option<Error> {
        let (error, at) = self.0.failures.get(&shape(&request.sql))?;
        (at.elapsed() < SHUN_FOR).then_some(error)
    }

    pub(super) fn note_failure(&self, request: &Request, failure: Error) {
        if failure.kind != ErrorKind::Outdated && self.recent_failure(request).is_none() {
            tracing::warn!(error = %failure, "A rewritten query failed, and was answered without that rewrite");
            self.0.failures.insert(shape(&request.sql), (failure, Instant::now()));
        }
    }

    /// Answers from raw, and says whether the plan would have agreed.
    pub(super) async fn run_in_shadow(&self, request: &Request, planned: Planned, wishes: Wishes) -> Result<Answer> {
        if !planned.plan.rewritten {
            return self.run(request, planned, wishes).await;
        }
        let reason =
            Code::Shadow.because("The data source runs in shadow: raw answers, and the rollups are compared with it.");
        let mut raw = Planned::unchanged(planned.plan.clone().abandoned(&request.sql, reason));
        let (ours, theirs) =
            tokio::join!(timed(self.execute(request, &planned, wishes)), timed(self.execute(request, &raw, wishes)));
        let ((table, _), took) = theirs?;
        let (agrees, message) = match ours {
            Ok(((ours, _), ours_took)) => {
                let check = Check::of((&ours, ours_took), (&table, took), &request.sql);
                (
                    check.agrees,
                    format!(
                        "{} They took {:.0} ms, and raw {:.0} ms.",
                        check.message, check.accelerated_ms, check.raw_ms
                    ),
                )
            }
            Err(error) => (false, error.message),
        };
        if !agrees {
            tracing::warn!(difference = %message, "In shadow, the rollups did not agree with raw");
        }
        let (code, verdict) =
            if agrees { ("shadow_agrees", "would have agreed") } else { ("shadow_differs", "would not have agreed") };
        raw.plan.indicator.notes.push(Note {
            code,
            warning: !agrees,
            message: format!("The rollups {verdict}. {message}"),
        });
        Ok(answer(table, &raw.plan))
    }

    /// The result, and the time whose changes it shows.
    async fn execute(&self, request: &Request, planned: &Planned, wishes: Wishes) -> Result<(Table, Instant)> {
        let plan = &planned.plan;
        let (client, original, externals) = (self.client().clone(), request.sql.clone(), plan.externals.clone());
        let (version, row_limit, footings) = (planned.schema_version, request.row_limit, planned.footings.clone());
        let mut statement = Statement::new(&plan.sql).origin(request.origin.clone());
        for (name, value) in &plan.shortcuts {
            statement = statement.setting(name, value);
        }
        let query = async move {
            for external in externals {
                let rows: Vec<&[u8]> = external.chunks.iter().map(|chunk| &chunk.rows[..]).collect();
                statement = statement.external(&external.name, &external.structure, "RowBinary", rows.concat());
            }
            let table = client.query(&original, statement, version, row_limit).await?;
            let read_at = Instant::now();
            let confirmed = try_join_all(footings.iter().map(|(watch, own)| watch.confirm(own, read_at))).await?;
            if confirmed.contains(&false) {
                return Err(Error::new(ErrorKind::Outdated, "A rollup changed while it was being read."));
            }
            Ok(table)
        };
        if !wishes.cache && !wishes.joined {
            return Ok((query.await?, planned.as_of));
        }
        let mut key = Xxh3::new();
        (&request.sql, &plan.sql, row_limit).hash(&mut key);
        self.0.flights.share(key.digest128(), (wishes.asked_at, planned.as_of), query).await
    }

    fn fill_cache(&self, planned: &Planned) {
        for (table, fill) in planned.plan.fills.iter().filter(|(_, fill)| self.0.shelf.wants(fill)) {
            let Some((watch, family)) = planned.watch(table).cloned() else { continue };
            let (shelf, client, fill) = (self.0.shelf.clone(), self.client().clone(), fill.clone());
            self.0.tracker.spawn(async move {
                tokio::time::sleep(QUERIES_GO_FIRST).await;
                if let Err(error) = shelf.fill(&client, &watch, &family, fill).await {
                    tracing::debug!(%error, "A period could not be cached");
                }
            });
        }
    }
}

fn answer(table: Table, plan: &Plan) -> Answer {
    Answer { table, executed_sql: plan.sql.clone(), indicator: plan.indicator.clone(), reusable_as_of: None }
}

pub(super) async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(T, Duration)> {
    let began = Instant::now();
    Ok((work.await?, began.elapsed()))
}

fn identity(request: &Request) -> u128 {
    let mut key = Xxh3::new();
    (&request.sql, request.acceleration, request.row_limit).hash(&mut key);
    key.digest128()
}

pub(super) fn raw_may_succeed(error: &Error) -> bool {
    // SQL that comes with cached rows has a lower limit on its length.
    is_type_mismatch(error)
        || matches!(error.kind, ErrorKind::Outdated | ErrorKind::Limit)
        || matches!(error.kind, ErrorKind::Server(code) if !FINAL_CODES.contains(&code))
}

/// What a panel's queries have in common from one refresh to the next.
pub(super) fn shape(sql: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&sql.bytes().filter(|byte| !byte.is_ascii_digit()).collect::<Vec<u8>>())
}
