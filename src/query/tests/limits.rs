use rand::prelude::*;
use serde_json::json;

use super::{WEEK, assert_refused, finish};
use crate::query::{MACROS, Window};

#[test]
fn size_and_nesting_are_limited_at_every_stage() {
    let nested = |name: &str, inner: &str, end: &str, depth| name.repeat(depth) + inner + &end.repeat(depth);
    assert_refused(json!({ "rawSql": "x".repeat((1 << 20) + 1) }), "1 MiB");
    assert_refused(json!({ "rawSql": nested("$__timeFrom(", "ts", ")", 5000) }), "nested deeper");
    assert_refused(json!({ "rawSql": nested("$__conditionalAll(", "ok", ", x)", 5000) }), "nested deeper");
    assert_refused(json!({ "rawSql": nested("$__timeFilter(", "ts", ")", 16) }), "1 MiB");
    let large = "x".repeat(100_000);
    for text in ["$s ".repeat(1000), format!("'{}'", "$s ".repeat(1000))] {
        assert_refused(json!({ "rawSql": text, "variables": { "s": { "value": large } } }), "1 MiB");
    }
    let filters = json!([{ "key": "site", "value": large }]);
    assert_refused(
        json!({ "rawSql": (["SELECT 1 FROM ev"; 50].join(" UNION ALL ")), "adhocFilters": filters }),
        "1 MiB",
    );
}

#[test]
fn a_builder_is_limited_after_its_variables_are_counted() {
    let query = |value| json!({ "builder": { "table": "ev", "groups": [{ "key": "$by" }] }, "variables": { "by": { "value": value } } });
    assert_refused(query(json!(vec!["site"; 201])), "at most 200");
    assert_refused(query(json!("x".repeat(5000))), "4096 bytes");
}

#[test]
fn no_input_panics() {
    let mut words: Vec<_> =
        "( ( ( ) ) ) , , , ' ' \" ` \\ [[ ]] [ { } $ $$ ${ $s ${s} $m ${__from:date: :raw $__ é ‘ ’ -- /* */ ; . 1d \
        ts site SELECT FROM ev WHERE AS IN SETTINGS JOIN FULL WITH UNION GROUP BY"
            .split(' ')
            .collect();
    words.extend([" ", " ", " ", " ", " ", "\n", "SELECT 1 FROM ev ", " JOIN ev ", "(ts, site, v) FROM ev "]);
    words.extend(MACROS.iter().map(|listed| listed.name));
    let times = [i64::MIN, -1, 0, 1, WEEK.from_ms, i64::MAX];
    let mut random = StdRng::seed_from_u64(7);
    let mut expanded = 0;
    for _ in 0..3000 {
        let mut text = |most| (0..random.random_range(0..most)).map(|_| *words.choose(&mut random).unwrap()).collect();
        let [sql, value, key, step]: [String; 4] = [12, 4, 4, 3].map(&mut text);
        let mut time = || *times.choose(&mut random).unwrap();
        let window = Window { from_ms: time(), to_ms: time(), interval_ms: time() };
        let filters = json!([{ "key": key, "operator": "IN", "value": value }, { "key": "site", "value": value }]);
        let query = json!({
            "editorType": if random.random_ratio(1, 5) { "builder" } else { "sql" },
            "rawSql": sql,
            "builder": { "table": "ev", "timeColumn": "ts", "step": step, "filters": [filters[1]] },
            "snapInterval": true,
            "variables": { "s": { "value": value }, "m": { "value": [value, key] } },
            "adhocFilters": filters,
        });
        expanded += usize::from(finish(query, window).is_ok());
    }
    assert!(expanded > 500, "only {expanded} inputs got through every stage");
}
