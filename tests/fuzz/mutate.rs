//! Changing SQL by tokens and by balanced parts, so that much of it still parses.

use itertools::Itertools;
use rand::prelude::*;

/// Separated by commas that stand before a space.
const WORDS: &str = "0, 1, -1, 255, 65535, 2147483648, 4294967296, 9223372036854775807, -9223372036854775808, \
    9223372036, 18446744073709551616, 1e308, 0.5, nan, NULL, '', 'é', '\\', ', `, \", --, /*, $, ${, }, {, ::, ->, ., \
    *, ?, :, ;, (, ), [, ], '0000-00-00', '1970-01-01', '2106-02-07 06:28:15', '9999-12-31 23:59:59.999999999', \
    'Australia/Lord_Howe', 'Pacific/Apia', '%', _k0, _x0, ts, AS, NOT, SELECT, WITH, OVER, INTERVAL, YEAR, WEEK, \
    SECOND, MILLISECOND, $site, ${site:csv}, ${__from:date:seconds}, [[site]], $__interval_ms, $__fromTime, 5m, 0s";

/// `@` is the part that is wrapped.
const WRAPPERS: &str = "(@); -@; NOT @; [@]; @ + 1; @ * 1000; @ / 1000; @ - @ % 60; intDiv(@, 3600); toDate(@); \
    toDateTime(@); toDateTime64(@, 9); toUInt32(@); fromUnixTimestamp64Nano(@); toStartOfHour(@); toMonday(@); \
    toStartOfInterval(@, INTERVAL 399 DAY); addYears(@, 80); @ - INTERVAL 1 MONTH; (@ BETWEEN 1 AND 2); (@ OR 1); \
    (@ AND site = 'a'); (SELECT @); (SELECT @ FROM ev GROUP BY site); (@ AS x); if(1, @, 0); if(site = 'a', @, NULL); \
    sum(@); avgIf(v, @); @ OVER (ORDER BY @); arrayMap(x -> @, [1]); CASE WHEN @ THEN 1 END; @::Date; @ IN (1, 2); \
    $__timeFilter(@); $__timeInterval(@); $__conditionalAll(@, $site); $__timeGroup(@, 1h)";

/// Mutants stop growing here.
const MAX_BYTES: usize = 64 << 10;

fn tokens(text: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || "_$".contains(c);
    let (mut tokens, mut quoted) = (Vec::<String>::new(), false);
    for c in text.chars() {
        match tokens.last_mut() {
            Some(last) if quoted || is_word(c) && last.ends_with(is_word) => last.push(c),
            _ => tokens.push(c.into()),
        }
        quoted ^= c == '\'';
    }
    tokens
}

/// A word, a call, a parenthesis or a short run of tokens.
fn part(rng: &mut StdRng, tokens: &[String]) -> std::ops::Range<usize> {
    let start = rng.random_range(0..tokens.len());
    // Mostly an operand, since a changed keyword or comma seldom gets past the parser.
    let is_operand = |at: &usize| {
        tokens[*at].contains(|c: char| c.is_lowercase() || c.is_numeric())
            && !["AS", "FROM"].contains(&tokens[at.saturating_sub(2)].as_str())
    };
    let start = if rng.random_bool(0.85) { (start..tokens.len()).find(is_operand).unwrap_or(start) } else { start };
    if rng.random_bool(0.05) {
        return start..tokens.len().min(start + rng.random_range(1..12));
    }
    let open = start + usize::from(tokens.get(start + 1).is_some_and(|next| next == "("));
    let mut depth = 0;
    let closes = |token: &String| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth <= 0
    };
    start..tokens[open..].iter().position(closes).map_or(tokens.len(), |length| open + length + 1)
}

pub(crate) fn mutated(rng: &mut StdRng, text: &str, donor: &str) -> String {
    let (own, other) = (tokens(text), tokens(donor));
    if own.is_empty() || other.is_empty() {
        return donor.to_owned();
    }
    let span = part(rng, &own);
    let old = own[span.clone()].concat();
    let times = if rng.random_bool(0.04) { *[3, 7, 24, 32, 48, 97, 300, 5000].choose(rng).unwrap() } else { 1 };
    let new = match rng.random_range(0..12) {
        0 => String::new(),
        1..=3 => other[part(rng, &other)].concat(),
        4..=6 => WORDS.split(", ").choose(rng).unwrap().to_owned(),
        7 => {
            let joint = *[", ", " AND ", " OR ", " + ", " UNION ALL ", ""].choose(rng).unwrap();
            let numbered = (0..=times.min(MAX_BYTES / old.len())).map(|at| old.replace('1', &(at + 1).to_string()));
            numbered.format(joint).to_string()
        }
        _ => {
            let wrapper = WRAPPERS.split("; ").choose(rng).unwrap();
            let wrapped = std::iter::successors(Some(old), |inner| Some(wrapper.replace('@', inner)));
            wrapped.take(times.min(400) + 1).take_while(|text| text.len() < MAX_BYTES).last().unwrap_or_default()
        }
    };
    let text = [own[..span.start].concat(), new, own[span.end..].concat()].concat();
    if text.len() > 2 * MAX_BYTES { donor.to_owned() } else { text }
}
