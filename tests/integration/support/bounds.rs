//! The least and the greatest answers that a sketch may give, as SQL on the raw rows.
//!
//! A quantile may be 1% off in rank, and one row more since sketches interpolate. A distinct count may be off by three
//! standard errors of its sketch.

const RANK_ERROR: f64 = 0.01;
const UNIQ_ERROR: f64 = 0.02;
const HYPER_LOG_LOG_ERROR: f64 = 0.05;

#[derive(Clone, Copy)]
pub(super) enum Side {
    Low = -1,
    High = 1,
}

/// Replaces each approximate aggregate by its bound on one side.
pub(super) fn rewrite(sql: &str, side: Side) -> String {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut rewritten, mut rest) = (String::new(), sql);
    while let Some(open) = rest.find('(') {
        let before = rest[..open].trim_end_matches(is_name);
        let name = &rest[before.len()..open];
        if ["quantile", "median", "uniq"].iter().any(|family| name.starts_with(family)) && !name.contains("Exact") {
            let (first, after) = parenthesized(&rest[open..]);
            let (parameters, (arguments, after)) =
                if after.starts_with('(') { (first, parenthesized(after)) } else { ("", (first, after)) };
            rewritten += &format!("{before}{}", bound(name, parameters, arguments, side));
            rest = after;
        } else {
            rewritten += &rest[..=open];
            rest = &rest[open + 1..];
        }
    }
    rewritten + rest
}

/// Whether the outermost SELECT has an `ORDER BY`.
pub(super) fn is_ordered(sql: &str) -> bool {
    let outermost: String = depths(sql).filter(|&(_, _, depth)| depth == 0).map(|(_, c, _)| c).collect();
    outermost.to_uppercase().contains("ORDER BY")
}

fn bound(name: &str, parameters: &str, arguments: &str, side: Side) -> String {
    let sign = f64::from(side as i8);
    let combinator = if name.ends_with("If") { "If" } else { "" };
    if name.starts_with("uniq") {
        let error = if name.trim_end_matches("If") == "uniq" { UNIQ_ERROR } else { HYPER_LOG_LOG_ERROR };
        return format!("(uniqExact{combinator}({arguments}) * {})", 1.0 + sign * error);
    }
    let values = format!("arraySort(groupArray{combinator}({arguments}))");
    let at = |level: &str| {
        let rank = format!("round(({level} + {}) * length({values}) + 0.5 + {sign})", sign * RANK_ERROR);
        format!("{values}[toUInt64(greatest(1, least(toFloat64(length({values})), {rank})))]")
    };
    let accuracy = usize::from(name.contains("DD") || name.contains("GK"));
    let levels: Vec<String> = parameters.split(',').skip(accuracy).filter(|level| !level.is_empty()).map(at).collect();
    if name.starts_with("quantiles") {
        format!("[{}]", levels.join(", "))
    } else {
        levels.into_iter().next().unwrap_or_else(|| at("0.5"))
    }
}

/// What the parentheses that open `text` hold, and what follows them.
fn parenthesized(text: &str) -> (&str, &str) {
    let (close, ..) = depths(text).find(|&(_, c, depth)| c == ')' && depth == 0).expect("balanced parentheses");
    (&text[1..close], &text[close + 1..])
}

/// Each character with its position and the number of parentheses left open after it.
fn depths(text: &str) -> impl Iterator<Item = (usize, char, i32)> {
    text.char_indices().scan(0, |depth, (at, c)| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some((at, c, *depth))
    })
}
