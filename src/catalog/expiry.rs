//! How long a table keeps its rows.

use super::target::spelled_out;
use crate::model::{Axis, Block, Context, Form, Range, Reading};
use crate::sql::Expr;
use crate::sql::ddl::Definition;
use crate::time::{Nanos, SECOND, Zone};

/// A TTL of the form `time + interval`.
#[derive(Debug, Clone, PartialEq)]
pub struct Retention {
    axis: Axis,
    /// Each rule's time and interval.
    rules: Vec<(Expr, Expr)>,
}

impl Retention {
    /// `partial` takes in the rules that delete only some of the old rows, or group them.
    pub fn of(table: &Definition, axis: &Axis, partial: bool, context: Context) -> Option<Self> {
        let rule = |at: &Expr| {
            let at = spelled_out(&Block::expression(at, table, context).ok()?, table, context);
            let ("plus", [time, interval]) = at.as_call()? else { return None };
            Reading::of(time, axis, context.zone).map(|_| (time.clone(), interval.clone()))
        };
        let rules: Vec<_> = table
            .expiry
            .iter()
            .filter(|expiry| expiry.whole || partial)
            .filter_map(|expiry| rule(&expiry.at))
            .collect();
        (!rules.is_empty()).then(|| Self { axis: axis.clone(), rules })
    }

    /// Rows from before this instant may be gone.
    pub fn horizon(&self, now: Nanos, server: &Zone) -> Option<Nanos> {
        let horizon = |(time, interval): &(Expr, Expr)| {
            let now = Expr::literal(now / SECOND).apply("toDateTime");
            let is_date = matches!(Reading::of(time, &self.axis, server)?.form, Form::Date(_));
            let now = if is_date { now.apply("toDate") } else { now.with("toTimeZone", Expr::string("UTC")) };
            let expired = time.clone().with("lessOrEquals", now.with("minus", interval.clone()));
            Some(Range::of(&expired, &self.axis, server)?.outer.end)
        };
        self.rules.iter().filter_map(horizon).max()
    }
}
