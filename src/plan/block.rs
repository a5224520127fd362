//! The plan for one aggregating SELECT.

use std::sync::Arc;

use itertools::Itertools;

use super::choice::{ARRIVING_FOR, Choice, Chooser};
use super::chunks::{Chunk, Fill, Layout};
use super::cut::Cut;
use super::matching::{Matcher, Team};
use super::question::Question;
use super::recipe::{Recipe, modelled};
use super::rewrite::{Pieces, Scope, check_names, edits};
use super::{External, Plan, Setting, Subject, cost, report};
use crate::coverage::{Demand, Source};
use crate::model::{Axis, Block};
use crate::reason::{Code, Reason};
use crate::sql::compose::{nth, union};
use crate::sql::print::Printer;
use crate::sql::select::Statement;
use crate::sql::splice::Splice;
use crate::sql::{Expr, TableName};
use crate::time::{Interval, Intervals, is_open};

/// A chunk is read only for a query whose settled periods cost at least this.
const WORTH_CACHING: f64 = 1.5 * cost::CACHED_TABLE;
/// Each is compared with the others.
const MAX_CONDITIONS: usize = 300;

pub(super) struct BlockPlanner<'a> {
    pub(super) statement: &'a Statement<'a>,
    pub(super) index: usize,
    pub(super) subject: &'a Subject<'a>,
    pub(super) setting: &'a Setting<'a>,
}

/// What is read, in the end.
pub(super) struct Route {
    pub(super) cut: Cut,
    pub(super) cached: Vec<(Interval, Arc<Chunk>)>,
    /// The chunks hold finished values.
    series: bool,
}

impl BlockPlanner<'_> {
    /// Adds the block's edits to `splice` and all else to `plan`. An error says why it reads raw.
    pub(super) fn plan(&self, splice: &mut Splice, plan: &mut Plan) -> Result<(), Reason> {
        let (family, context) = (self.subject.family, self.setting.context);
        plan.indicator
            .rollups
            .extend(family.refused.iter().map(|refused| report::misfit(&refused.name, &refused.reason)));
        let question = self.question().inspect_err(|reason| {
            plan.indicator.rollups.extend(family.rollups.iter().map(|rollup| report::misfit(&rollup.name, reason)));
        })?;
        let now = context.now.unwrap_or_default();
        let matcher = Matcher { question: &question, family, evidence: self.subject.evidence, now };
        let aggregates = modelled(&question);
        let matches = matcher.matches(&aggregates);
        plan.indicator
            .rollups
            .extend(matches.misfits.iter().map(|(index, reason)| report::misfit(&family.rollups[*index].name, reason)));
        plan.indicator.min_interval_seconds = plan.indicator.min_interval_seconds.or(matches.min_interval_seconds);

        let chooser = Chooser {
            matcher: &matcher,
            aggregates: aggregates.as_deref().unwrap_or_default(),
            always: self.setting.always,
        };
        let mut demand = Demand::default();
        let choices: Vec<Choice> = matches.teams.iter().map(|team| chooser.choose(team)).collect();
        let best = |cut: for<'c> fn(&'c Choice) -> &'c Cut| {
            choices.iter().reduce(|best, other| if cut(other).beats(cut(best)) { other } else { best })
        };
        let hoped = best(|choice| &choice.hoped);
        hoped.into_iter().for_each(|choice| choice.add_demand(&mut demand, self.setting.always));

        let chosen = best(|choice| &choice.cut).filter(|choice| !choice.cut.rollups.is_empty());
        let alone = chosen.is_none().then(|| self.raw_team(&question, &aggregates)).flatten();
        let alone = alone.as_ref().map(|team| chooser.choose(team));
        let Some(choice) = chosen.or(alone.as_ref()) else {
            plan.indicator.segments.push(report::segment(&family.table.name, Interval::ALL, false));
            report::verdicts(&choices, family, None, &mut plan.indicator);
            plan.demands.push((family.table.name.clone(), demand));
            return Ok(());
        };
        let expired = chooser.expired(&choice.team.timing);
        self.locate(choice, expired.is_some(), !choices.is_empty(), &mut demand);

        let mut route = Route { cut: choice.cut.clone(), cached: Vec::new(), series: false };
        let layout = Layout::of(
            &question,
            &self.statement.selects[self.index],
            &choice.team.timing,
            aggregates.is_ok().then_some(&choice.team.recipe),
        );
        if let Some(layout) =
            layout.filter(|_| self.setting.shelf.is_some_and(|shelf| shelf.is_open(&family.table.name)))
        {
            let settled = Interval::new(expired.map_or(i64::MIN, |expired| expired.possibly.end), now - ARRIVING_FOR);
            let periods = layout.periods(matcher.reach(&choice.team.timing).intersect(settled));
            let missing = self.use_cache(choice, &layout, periods, &mut route);
            if !demand.pending {
                plan.fills.extend(
                    self.fills(&question, choice, &layout, missing)
                        .into_iter()
                        .map(|fill| (family.table.name.clone(), fill)),
                );
            }
        }
        let proven =
            route.cut.rollups.iter().map(|(id, read)| choice.want(*id, read.without(&choice.standings[*id].declared)));
        plan.rests_on
            .extend(proven.filter(|want| !want.periods.is_empty()).map(|want| (family.table.name.clone(), want)));
        plan.price += route.cut.price;
        plan.raw_price += choice.cutter.raw.price(&choice.team.timing.expected().into());
        plan.whole.push(report::segment(&family.table.name, choice.team.timing.expected(), false));
        let lost = expired.filter(|expired| !expired.surely.is_empty());
        plan.lost_without_rollups.extend(lost.map(|expired| report::missing(&family.table.name, expired.possibly)));
        plan.reaches_past_ttl |= expired.is_some();
        plan.awaits_history |= demand.pending && expired.is_some();
        plan.demands.push((family.table.name.clone(), demand));
        if !route.cut.rollups.is_empty() || !route.cached.is_empty() {
            let input = self.input(&question, choice, &route, plan);
            for (span, text) in edits(self.statement, self.index, &question, (input.0, &input.1), splice)? {
                splice.replace(&span, text);
            }
            plan.rewritten = true;
        }
        report::route(choice, family, &route, expired, &mut plan.indicator);
        report::verdicts(&choices, family, Some((choice, &route)), &mut plan.indicator);
        Ok(())
    }

    fn question(&self) -> Result<Question<'_>, Reason> {
        let (family, context) = (self.subject.family, self.setting.context);
        family.raw.as_ref().map_err(Reason::clone)?;
        let block = Block::read(self.statement, self.index, &family.table, context)?;
        if !block.is_aggregating() {
            return Err(Code::NotAggregating.because("The query reads single rows."));
        }
        if block.filter.len() > MAX_CONDITIONS {
            return Err(Code::UnsupportedSql
                .because(format!("Its filter joins more than {MAX_CONDITIONS} conditions with AND.")));
        }
        block.check_purity(context.functions)?;
        block.check_folding(&self.statement.selects[self.index], &family.table)?;
        let question = Question::new(block, &family.table, context);
        check_names(self.statement, self.index, &question)?;
        Ok(question)
    }

    /// A team of raw alone, on the time column that the range is written in.
    fn raw_team(&self, question: &Question, aggregates: &Result<Vec<crate::model::Aggregate>, Reason>) -> Option<Team> {
        let of_rollups = self.subject.family.rollups.iter().map(|rollup| rollup.time.clone()).dedup();
        let columns = question.pushed.iter().flat_map(Expr::columns).filter_map(|name| question.table.column(name));
        let others = columns
            .filter(|column| column.data_type.is_temporal())
            .flat_map(|column| Axis::candidates(column, question.context.zone));
        let timings = of_rollups.chain(others).map(|axis| question.timing(&axis));
        let timing =
            timings.min_by_key(|timing| (is_open(timing.range.outer.start), timing.axis.reading.grain.length()))?;
        let recipe = aggregates.as_ref().map(|aggregates| Recipe::of_raw(question, aggregates)).unwrap_or_default();
        Some(Team { recipe, timing, members: Vec::new() })
    }

    /// Asks where the rows of a table lie, if its parts do not say and the plan depends on it.
    fn locate(&self, choice: &Choice, past_ttl: bool, has_rollups: bool, demand: &mut Demand) {
        let rollups = (0..self.subject.family.rollups.len()).map(Source::Rollup).filter(|_| past_ttl);
        let range = choice.team.timing.range.inner;
        let raw = (has_rollups && (is_open(range.start) || is_open(range.end))).then_some(Source::Raw);
        let unlocated =
            |source: &Source| self.subject.evidence.density(*source).is_some_and(|rows| rows.unlocated > 0.0);
        demand.locate.extend(raw.into_iter().chain(rollups).filter(unlocated));
        demand.pending |= !demand.locate.is_empty();
    }

    /// Takes the chunks that are cheaper than reading their periods, and gives the periods that have none.
    fn use_cache(&self, choice: &Choice, layout: &Layout, periods: Vec<Interval>, route: &mut Route) -> Vec<Interval> {
        let (mut hits, mut missing) = (Vec::new(), Vec::new());
        for period in periods {
            match self.setting.shelf.and_then(|shelf| shelf.get(&self.subject.family.table.name, layout.key(period))) {
                Some(chunk) => hits.push((period, chunk)),
                None => missing.push(period),
            }
        }
        let Some(types) = hits.first().map(|(_, chunk)| chunk.types.clone()) else { return missing };
        hits.retain(|(_, chunk)| chunk.types == types);
        let range = Intervals::from(choice.team.timing.expected());
        let mut cut =
            choice.cutter.cut(&range.without(&hits.iter().map(|(period, _)| *period).collect()), &choice.offers);
        cut.price +=
            cost::CACHED_TABLE + cost::CACHED_BYTE * hits.iter().map(|(_, chunk)| chunk.rows.len() as f64).sum::<f64>();
        if self.setting.always || cut.price < route.cut.price {
            *route = Route { cut, cached: hits, series: layout.series.is_some() };
        }
        missing
    }

    fn fills(&self, question: &Question, choice: &Choice, layout: &Layout, periods: Vec<Interval>) -> Vec<Fill> {
        let known = choice.cutter.raw.density.is_some();
        if known && !self.setting.always && choice.cut.price < WORTH_CACHING + 2.0 * cost::PIECE {
            return Vec::new();
        }
        let fill = |period: Interval| {
            let cut = choice.cutter.cut(&period.into(), &choice.offers);
            let pieces = self.pieces(question, choice, &cut, Scope::Only(period));
            let timing = &choice.team.timing;
            Some(Fill {
                key: layout.key(period),
                sql: if layout.series.is_some() { pieces.finished() } else { pieces.merged() }?,
                period,
                origins: report::origins(choice, self.subject.family, &cut),
                time: timing.axis.clone(),
                inputs: question.block.aggregates.iter().chain(&question.keys).chain(&timing.filter).cloned().collect(),
                rests_on: cut.rollups.iter().map(|(id, periods)| choice.want(*id, periods.clone())).collect(),
            })
        };
        periods.into_iter().filter_map(fill).collect()
    }

    fn pieces<'p>(&'p self, question: &'p Question, choice: &'p Choice, cut: &'p Cut, scope: Scope) -> Pieces<'p> {
        let team = choice.team;
        let piece = |(id, periods): &'p (usize, Intervals)| {
            let member = &team.members[*id];
            (&self.subject.family.rollups[member.rollup], &member.binding, periods)
        };
        let has_aliases = self.statement.scopes(self.index).any(|scope| !scope.with_aliases.is_empty());
        let printer = Printer { qualifier: has_aliases.then_some("_t"), subquery: None };
        Pieces {
            question,
            timing: &team.timing,
            recipe: &team.recipe,
            rollups: cut.rollups.iter().map(piece).collect(),
            scope,
            printer,
        }
    }

    /// What the block reads instead of its table, and its aggregates in those terms.
    fn input(&self, question: &Question, choice: &Choice, route: &Route, plan: &mut Plan) -> (String, Vec<Expr>) {
        let cached = route.cached.iter().map(|(period, _)| *period).collect();
        let pieces = self.pieces(question, choice, &route.cut, Scope::RangeWithout(cached));
        let (mut selects, keys, values, finals) = if route.series {
            let finals = (0..question.block.aggregates.len()).map(|index| nth("_f", index).apply("any")).collect();
            (pieces.finished().into_iter().collect(), question.keys.len(), "_f", finals)
        } else {
            (pieces.partial(), pieces.recipe.keys.len(), "_m", pieces.recipe.finals.clone())
        };
        if let Some((_, first)) = route.cached.first() {
            let name = format!("_cached{}", plan.externals.len());
            let column = |(at, data_type)| {
                if at < keys { format!("_k{at} {data_type}") } else { format!("{values}{} {data_type}", at - keys) }
            };
            let structure = first.types.iter().enumerate().map(column).join(", ");
            selects.push(format!("SELECT * FROM {name}"));
            plan.externals.push(External {
                name,
                structure,
                chunks: route.cached.iter().map(|(_, chunk)| chunk.clone()).collect(),
            });
        }
        (union(selects), finals)
    }
}

impl Route {
    /// The periods that the cache has from a table.
    pub(super) fn cached_from(&self, table: &TableName) -> Intervals {
        let origins = self.cached.iter().flat_map(|(_, chunk)| &chunk.origins);
        origins.filter(|(origin, _)| origin == table).map(|(_, period)| *period).collect()
    }
}
