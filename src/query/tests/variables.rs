use serde_json::{Value, json};

use super::{assert_refused, expand, sql};

#[track_caller]
fn with(text: &str, value: Value) -> String {
    sql(json!({ "rawSql": text, "variables": { "s": { "value": value } } }))
}

#[test]
fn a_set_is_quoted_however_it_is_spelled() {
    for spelling in ["$s", "${s}", "[[s]]", "${s:singlequote}", "${s:sqlstring}", "'$s'", " '${s}' "] {
        for (value, quoted) in [
            (json!("a"), "'a'"),
            (json!(["a"]), "'a'"),
            (json!(["a", "b"]), "'a', 'b'"),
            (json!("l'eau"), r"'l\'eau'"),
            (json!([r"dir\"]), r"'dir\\'"),
            (json!("007"), "'007'"),
            (json!("a, b"), "'a, b'"),
            (json!("') OR ('1"), r"'\') OR (\'1'"),
            (json!(["$s", "$__timeFilter(ts)"]), "'$s', '$__timeFilter(ts)'"),
            (json!([]), "''"),
        ] {
            let written = with(&format!("site IN ({spelling})"), value);
            assert_eq!(written.replace("( ", "(").replace(" )", ")"), format!("site IN ({quoted})"), "{spelling}");
        }
    }
}

#[test]
fn a_single_value_elsewhere_is_sql() {
    assert_eq!(with("SELECT 1 FROM events_$s LIMIT $s$s + $s$s", json!(5)), "SELECT 1 FROM events_5 LIMIT 55 + 55");
    assert_eq!(with("WHERE $s", json!("ts > $__fromTime")), "WHERE ts > toDateTime(1740825015)");
    for set in ["'a', 'b'", "1, 2", "SELECT site FROM sites"] {
        assert_eq!(with("x IN ($s)", json!(set)), format!("x IN ({set})"));
    }
}

#[test]
fn a_value_cannot_leave_its_string_or_name() {
    let value = json!(r#"'"`\"#);
    assert_eq!(with("'%$s%'", value.clone()), r#"'%\'"`\\%'"#);
    assert_eq!(with("`$s`", value.clone()), r#"`'"\`\\`"#);
    assert_eq!(with("\"$s\"", value.clone()), r#""'\"\`\\""#);
    assert_eq!(with("$$a $s $$", json!("$$'")), r"'a $$\' '");
    assert_eq!(with(r"'\$s' -- $s", json!("'\nx")), r"'\$s' -- $s");
    assert_refused(json!({ "rawSql": "'%$s%'", "variables": { "s": { "value": ["a", "b"] } } }), "$s has 2 values");
}

#[test]
fn a_format_is_grafanas_work() {
    let variables =
        json!({ "s": { "value": ["a.b", "c"] }, "s:regex": { "value": r"(a\.b|c)" }, "s:csv": { "value": "a.b,c" } });
    assert_eq!(sql(json!({ "rawSql": "${s:csv} '^${s:regex}$'", "variables": variables })), r"a.b,c '^(a\\.b|c)$'");
}

#[test]
fn conditional_all_goes_for_all_and_for_nothing() {
    for spelling in ["$p", "${p}", "${p:singlequote}", "'$p'"] {
        let text = format!("a AND $__conditionalAll(f(path, ',)') IN ({spelling}), {spelling})");
        let with = |variable: Value| sql(json!({ "rawSql": text, "variables": { "p": variable } }));
        for all in
            [json!({ "value": ["/x", "/y"], "all": true }), json!({ "value": "" }), json!({ "value": ["$__all"] })]
        {
            assert_eq!(with(all), "a AND 1=1");
        }
        assert_eq!(with(json!({ "value": ["/x"] })), "a AND f(path, ',)') IN ('/x')");
    }
}

#[test]
fn a_custom_value_for_all_is_left_as_its_author_wrote_it() {
    let variables = json!({ "s": { "value": "site", "all": true } });
    assert_eq!(sql(json!({ "rawSql": "site IN (${s:singlequote})", "variables": variables })), "site IN (site)");
}

#[test]
fn a_variable_without_a_value_is_named() {
    for text in [
        "site IN ($site)",
        "site = '$site'",
        "site_name NOT IN ('$site')",
        "LIMIT $site",
        "$__conditionalAll(ok, $site)",
    ] {
        assert_refused(json!({ "rawSql": text }), "variable $site has no value");
    }
    assert_refused(json!({ "rawSql": "host = '${site}'" }), "${site}");
    assert_refused(json!({ "rawSql": "${__user.login}" }), "${__user.login}");
}

#[test]
fn a_dollar_sign_in_data_is_not_a_variable() {
    for text in
        ["event = '$pageview'", "props['$browser'] AS browser", "props.$os", "JSON_VALUE(j, '$.a')", "[[1]], [[x]]"]
    {
        assert_eq!(expand(text), text);
    }
}
