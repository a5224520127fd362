//! What Grafana's expressions make of a rule's frames.

use super::{assert_says, series};
use crate::support::*;

fn events() -> Database {
    Database::with(
        "CREATE TABLE ev (ts DateTime('UTC'), site String, status UInt16, v Nullable(Float64)) ORDER BY ts;
         INSERT INTO ev VALUES ('2026-03-01 10:00:00', 'a', 200, 1), ('2026-03-01 10:01:00', 'a', 500, 2),
                               ('2026-03-01 10:01:00', 'b', 200, NULL)",
    )
}

#[test]
fn a_grouped_number_is_one_labelled_value_each() {
    let db = events();
    let read = |sql| series(&db.query(sql).alert().unwrap());
    assert_eq!(read("SELECT count() AS n FROM ev"), json!([["n", {}, [3]]]));
    assert_eq!(read("SELECT count() > 2 AS high FROM ev"), json!([["high", {}, [1]]]));
    let by_site = json!([["m", {"site": "a"}, [2]], ["m", {"site": "b"}, [null]]]);
    assert_eq!(read("SELECT site, max(v) AS m FROM ev GROUP BY site"), by_site);
    let by_status = json!([["n", {"status": "200"}, [2]], ["n", {"status": "500"}, [1]]]);
    assert_eq!(read("SELECT status, count() AS n FROM ev GROUP BY status"), by_status);
}

#[test]
fn series_come_in_time_order_in_every_format() {
    let db = events();
    let query = db.query("SELECT toNullable(ts), site, sum(status) AS s FROM ev GROUP BY ALL ORDER BY 1 DESC");
    let wide = json!([["s", {"site": "a"}, [200, 500]], ["s", {"site": "b"}, [null, 200]]]);
    assert_eq!(series(&query.clone().format(Format::TimeSeries).alert().unwrap()), wide);
    for format in [Format::Table, Format::Multi] {
        let multi = json!([["s", {"site": "a"}, [200, 500]], ["s", {"site": "b"}, [200]]]);
        assert_eq!(series(&query.clone().format(format).alert().unwrap()), multi);
    }
}

#[test]
fn several_value_columns_differ_by_a_label() {
    let db = events();
    let query = db.query("SELECT ts, count() AS n, max(v) AS m FROM ev GROUP BY ts ORDER BY ts DESC");
    let expected = json!([["m", {"column": "m"}, [1, 2]], ["n", {"column": "n"}, [1, 2]]]);
    assert_eq!(series(&query.format(Format::TimeSeries).alert().unwrap()), expected);
}

#[test]
fn an_empty_range_is_no_data() {
    let db = events();
    for keys in ["site", "ts, site", "ts"] {
        for format in [Format::TimeSeries, Format::Table, Format::Multi] {
            let sql = format!("SELECT {keys}, count() FROM ev WHERE $__timeFilter(ts) GROUP BY {keys}");
            let answer = db.query(&sql).range("2020-01-01", "2020-01-02").format(format).alert().unwrap();
            assert!(answer.frame().fields.is_empty());
        }
    }
}

#[test]
fn a_rule_runs_without_a_browser() {
    let db = events();
    let sql = "SELECT $__timeInterval(ts) AS t, count() AS n FROM ev WHERE ts >= toDateTime(intDiv(${__from}, 1000)) GROUP BY t";
    let answer = db.query(sql).range("2026-03-01 10:00:30", "2026-03-02").interval(0).alert().unwrap();
    assert_eq!(series(&answer), json!([["n", {}, [2]]]));
    assert_says(&db.query("SELECT count() FROM ev WHERE site IN ($site)").alert().unwrap_err().message, "$site");
}

#[test]
fn what_cannot_be_evaluated_says_why() {
    let db = events();
    assert_says(&db.query("SELECT site FROM ev").alert().unwrap_err().message, "numeric column");
    assert_says(&db.query("SELECT site, v FROM ev").alert().unwrap_err().message, "same labels");
}
