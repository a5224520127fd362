//! What is known of ClickHouse's functions.

use std::collections::HashMap;

use super::aggregate;
use crate::sql::{Expr, Op};

/// On what, beside its arguments, an expression depends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purity {
    Pure,
    /// On other data, but it is the same for all rows of a query that have the same arguments.
    External,
    /// On chance, on the rows around it, or on something unknown.
    Opaque,
}

/// Prefixes of names, in lower case. Servers before 26 do not say which functions are deterministic.
const EXTERNAL: &str = "dictget dicthas dictisin joinget regionto regionin regionhierarchy exists current getsetting \
    getmacro getserver servertimezone version authenticateduser enabledroles defaultroles enabledprofiles \
    defaultprofiles hascolumnintable";
const OPAQUE: &str = "rand generate arrayjoin unnest untuple rownumber running neighbor block now yesterday utctimestamp \
    utc_timestamp curdate current_timestamp current_date localtime sleep throwif totypename tocolumntypename \
    dumpcolumnstructure isconstant bytesize lowcardinality indexhint getsizeofenumtype defaultvalueofargumenttype \
    hostname fqdn uptime shard queryid query_id initialquery initial_query filesystem file fuzz arrayshuffle \
    arraypartialshuffle arrayrandomsample transaction serveruuid tcpport displayname connectionid connection_id \
    zookeeper getclienthttpheader catboost columns timezoneof datetimetouuid";

/// The server's functions. The default knows ClickHouse's common ones only by their names.
#[derive(Debug, Default)]
pub struct Functions {
    /// By the name in lower case.
    known: HashMap<String, Kind>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Aggregate,
    Scalar(Purity),
}

impl Functions {
    /// Adds one of the server's own functions. Those that users define stay unknown, and so are opaque.
    pub fn add(&mut self, name: &str, is_aggregate: bool, deterministic: bool) {
        let name = name.to_ascii_lowercase();
        let kind = match purity_by_name(&name) {
            _ if is_aggregate => Kind::Aggregate,
            Purity::Pure if !deterministic && !is_set_test(&name) => Kind::Scalar(Purity::Opaque),
            purity => Kind::Scalar(purity),
        };
        self.known.insert(name, kind);
    }

    pub fn is_aggregate(&self, name: &str) -> bool {
        let mut name = name;
        loop {
            match self.known.get(&name.to_ascii_lowercase()) {
                Some(kind) => return *kind == Kind::Aggregate,
                None if aggregate::is_modelled(name) => return true,
                None => match aggregate::without_combinator(name) {
                    Some((inner, _)) => name = inner,
                    None => return false,
                },
            }
        }
    }

    pub fn is_aggregate_call(&self, expr: &Expr) -> bool {
        expr.function().is_some_and(|name| self.is_aggregate(name))
    }

    pub fn of_node(&self, expr: &Expr) -> Purity {
        match &expr.op {
            Op::Subquery(_) | Op::SubqueryName(_) => Purity::External,
            Op::Star => Purity::Opaque,
            Op::Call { name, .. } => match self.known.get(&name.to_ascii_lowercase()) {
                Some(Kind::Scalar(purity)) => *purity,
                _ if self.is_aggregate(name) || name.eq_ignore_ascii_case("grouping") => Purity::Pure,
                _ if self.known.is_empty() => purity_by_name(&name.to_ascii_lowercase()),
                _ => Purity::Opaque,
            },
            _ => Purity::Pure,
        }
    }

    pub fn is_pure(&self, expr: &Expr) -> bool {
        !expr.contains(&|node| self.of_node(node) != Purity::Pure)
    }
}

fn is_set_test(name: &str) -> bool {
    matches!(name, "in" | "notin" | "globalin" | "globalnotin")
}

/// `prefixes` are separated by spaces.
pub fn starts_with_any(name: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| name.starts_with(prefix))
}

fn purity_by_name(name: &str) -> Purity {
    // As a prefix, `today` would take in `toDayOfWeek`.
    if starts_with_any(name, OPAQUE) || name == "today" {
        Purity::Opaque
    } else if starts_with_any(name, EXTERNAL) || matches!(name, "user" | "database" | "timezone") {
        Purity::External
    } else {
        Purity::Pure
    }
}

/// One spelling for the functions that have several, where the model looks at them.
pub(super) fn canonical(name: &str) -> &str {
    const NAMES: [&str; 22] = [
        "count",
        "sum",
        "avg",
        "min",
        "max",
        "any",
        "now",
        "now64",
        "today",
        "if",
        "not",
        "floor",
        "round",
        "lower",
        "upper",
        "concat",
        "coalesce",
        "ifNull",
        "isNull",
        "length",
        "toTimeZone",
        "dateTrunc",
    ];
    const SYNONYMS: [(&str, &str); 9] = [
        ("countDistinct", "uniqExact"),
        ("countDistinctIf", "uniqExactIf"),
        ("countIf", "countIf"),
        ("sumIf", "sumIf"),
        ("date_trunc", "dateTrunc"),
        ("date", "toDate"),
        ("from_unixtime", "fromUnixTimestamp"),
        ("toStartOfFiveMinute", "toStartOfFiveMinutes"),
        ("current_timestamp", "now"),
    ];
    let mut spellings = NAMES.into_iter().map(|name| (name, name)).chain(SYNONYMS);
    spellings.find(|(spelling, _)| spelling.eq_ignore_ascii_case(name)).map_or(name, |(_, canonical)| canonical)
}
