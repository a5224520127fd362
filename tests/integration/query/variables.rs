use super::{events, whole};
use crate::support::*;

#[test]
fn a_variable_selects_exactly_its_rows() {
    let db = Database::with(
        r"CREATE TABLE t (n UInt8, site String) ENGINE = MergeTree ORDER BY n;
          INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'l\'eau'), (4, 'dir\\'), (5, '007'), (6, '7'), (7, 'a,b'),
            (8, '$site'), (9, 'two\nlines')",
    );
    for (value, rows) in [
        (json!("a"), json!([1])),
        (json!(["a"]), json!([1])),
        (json!(["a", "b"]), json!([1, 2])),
        (json!("l'eau"), json!([3])),
        (json!([r"dir\", "l'eau"]), json!([3, 4])),
        (json!(r"dir\"), json!([4])),
        (json!("007"), json!([5])),
        (json!("a,b"), json!([7])),
        (json!("$site"), json!([8])),
        (json!("two\nlines"), json!([9])),
        (json!(["a", "') OR 1 OR ('"]), json!([1])),
    ] {
        for spelling in ["$site", "'$site'", "${site:singlequote}"] {
            let query = db.query(&format!("SELECT n FROM t WHERE site IN ({spelling}) ORDER BY n"));
            let answer = query.set("variables", json!({ "site": { "value": value } })).run();
            assert_eq!(answer.column("n"), rows, "{spelling} = {value}");
        }
    }
}

#[test]
fn all_drops_the_condition_and_the_query_is_accelerated() {
    let db = events();
    for p in ["$p", "${p}", "${p:singlequote}"] {
        let sql = format!("SELECT count() FROM ev WHERE $__timeFilter(ts) AND $__conditionalAll(path IN ({p}), {p})");
        let with = |variable: Value| whole(db.query(&sql)).set("variables", json!({ "p": variable })).equals_raw();
        assert_eq!(with(json!({ "value": ["/x", "/y"], "all": true })).assert_via(&["hourly"]).value(), 2160);
        assert_eq!(with(json!({ "value": ["/x"] })).assert_raw("missing_dimension").value(), 1080);
    }
}

#[test]
fn a_variables_own_query_is_accelerated() {
    let db = events();
    for sql in [
        "SELECT site FROM ev WHERE $__timeFilter(ts) GROUP BY site ORDER BY site",
        "SELECT DISTINCT site FROM ev WHERE $__timeFilter(ts) ORDER BY site",
        "SELECT DISTINCT site FROM ev ORDER BY site",
    ] {
        assert_eq!(whole(db.query(sql)).equals_raw().assert_via(&["hourly"]).column("site"), json!(["a", "b", "c"]));
    }
}
