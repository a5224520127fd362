//! Panels that differ in one value, answered by one statement.

use super::*;

/// Sites `a` and `b` have rows throughout, `c` has one, and `none` has none.
fn database() -> Database {
    events(&(rows("2026-03-01", 4, 500) + "INSERT INTO ev VALUES ('2026-03-02 12:00:00', 'c', '/', NULL)"))
}

/// The answers to the second load of a panel for each site, all equal to raw's. `@` stands for the table and filter.
#[track_caller]
fn reloaded(db: &Database, sql: &str, sites: &[&str], cache: bool) -> Vec<Answer> {
    let load = |to: &str| {
        let panel = |site| {
            let sql = sql.replace('@', &format!("FROM ev WHERE $__timeFilter(ts) AND site = '{site}'"));
            db.query(&sql).range("2026-03-01 10:20:20", to).set("cache", cache)
        };
        let panels: Vec<Query> = sites.iter().map(panel).collect();
        let run = |mode| {
            let panels: Vec<Query> = panels.iter().map(|panel| panel.clone().acceleration(mode)).collect();
            run_together(&panels).into_iter().map(Result::unwrap).collect::<Vec<Answer>>()
        };
        let answers = run("always");
        for (answer, raw) in answers.iter().zip(run("off")) {
            assert_eq!(exactly(answer, &raw, true), Ok(()), "{}", answer.explanation());
        }
        answers
    };
    load("2026-03-04 10:00:00");
    load("2026-03-04 10:00:30")
}

fn shared(answers: &[Answer]) -> Vec<bool> {
    answers.iter().map(|answer| note(answer, "shared").is_some()).collect()
}

#[test]
fn repeated_panels_take_their_own_rows_from_one_statement() {
    let db = database();
    for sql in [
        "SELECT count(), avg(v) @",
        "SELECT site, max(v) AS m @ GROUP BY site HAVING count() > 0",
        "SELECT toStartOfDay(ts) AS t, count() @ GROUP BY ALL ORDER BY t DESC LIMIT 2;",
        "WITH 2 AS two SELECT toStartOfHour(ts), two * count(), @ GROUP BY 1 ORDER BY 2, 1 LIMIT 3 -- the least",
    ] {
        let answers = reloaded(&db, sql, &["a", "b", "c"], true);
        assert_eq!(shared(&answers), [true; 3], "{sql}");
        assert!(answers.iter().all(|answer| answer.accelerated() && answer.executed_sql().contains("('a', 'b', 'c')")));
    }
}

#[test]
fn they_cost_one_statement_even_without_the_cache() {
    if !has_query_log() {
        return;
    }
    let db = database();
    assert_eq!(shared(&reloaded(&db, "SELECT count() @", &["a", "b", "c"], false)), [true; 3]);
    // Three for the first load, one for the second, and six to compare them with.
    assert_eq!(logged(&db, "query"), 10);
}

#[test]
fn a_value_without_rows_still_has_its_total() {
    let answers = reloaded(&database(), "SELECT count() @", &["a", "none"], true);
    assert_eq!((shared(&answers), answers[1].value()), (vec![true, false], json!(0)));
}

#[test]
fn queries_whose_rows_depend_on_each_other_run_alone() {
    let db = database();
    for sql in [
        "SELECT toDate(ts) AS t, sum(count()) OVER () @ GROUP BY t ORDER BY t",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t WITH ROLLUP ORDER BY t",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t ORDER BY t WITH FILL TO toDate('2026-03-07')",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t ORDER BY t LIMIT 2 OFFSET 1",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t ORDER BY t LIMIT 1, 2",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t ORDER BY t LIMIT 1 BY t",
        "SELECT toDate(ts) AS t, count() @ GROUP BY t ORDER BY t LIMIT 1 WITH TIES",
        "SELECT TOP 2 toDate(ts) AS t, count() @ GROUP BY t ORDER BY t",
        "SELECT count(), toDate(ts) AS t @ GROUP BY t ORDER BY -1 DESC",
        "SELECT if(ev.site = 'a', 'b', 'a') AS site, count() @ GROUP BY site",
    ] {
        let answers = reloaded(&db, sql, &["a", "b"], true);
        assert!(shared(&answers) == [false; 2] && answers.iter().all(Answer::accelerated), "{sql}");
    }
}

#[test]
fn one_panel_that_fails_or_is_cut_short_leaves_the_others_whole() {
    let db = database();
    let ask = |site: &str| db.query(&format!("SELECT throwIf(count() = 1, 'lonely') FROM ev WHERE site = '{site}'"));
    for _ in 0..2 {
        let [many, one]: [_; 2] = run_together(&[ask("a"), ask("c")]).try_into().ok().unwrap();
        assert_eq!(many.unwrap().value(), 0);
        assert!(one.unwrap_err().message.contains("lonely"));
        let_changes_show();
    }

    let limited = db.source(json!({ "rowLimit": 5 }));
    let days =
        |site: &str| limited.query(&format!("SELECT toDate(ts), count() FROM ev WHERE site = '{site}' GROUP BY 1"));
    for _ in 0..2 {
        let answers = run_together(&[days("a"), days("b")]).into_iter().map(Result::unwrap);
        assert!(answers.into_iter().all(|answer| answer.rows().as_array().unwrap().len() == 4));
        let_changes_show();
    }
}

#[test]
fn an_alert_shares_nothing() {
    let db = database();
    reloaded(&db, "SELECT count() @", &["a", "b"], true);
    let alert = db.query("SELECT count() FROM ev WHERE $__timeFilter(ts) AND site = 'a'");
    let answer = alert.range("2026-03-01 10:20:20", "2026-03-04 10:00:30").alert().unwrap();
    assert!(answer.accelerated() && note(&answer, "shared").is_none());
}
