//! A hundred panel queries, each of which some rollup could answer in principle.

use super::*;

#[test]
fn nearly_all_of_the_corpus_is_accelerated_and_all_of_it_equals_raw() {
    let db = Database::with(include_str!("corpus_schema.sql"));
    let queries: Vec<&str> = include_str!("corpus.sql").split(";\n").filter(|sql| !sql.trim().is_empty()).collect();
    assert_eq!(queries.len(), 100);
    let on_raw = queries.iter().filter_map(|sql| {
        let query = db.query(sql).range("2026-03-02 07:13:21.250", "2026-03-31 18:40:05.500").interval(3600);
        let answer = query.set("cache", false).equals_raw();
        assert!(!answer.frame().rows().is_empty(), "it shows nothing: {sql}");
        assert_ne!(answer.indicator()["reason"]["code"], "rewrite_failed", "{sql}\n{}", answer.explanation());
        (!answer.accelerated()).then(|| format!("{sql}\n  {}", answer.indicator()["reason"]))
    });
    let on_raw: Vec<String> = on_raw.collect();
    println!("{} of 100 are accelerated. On raw:\n{}", 100 - on_raw.len(), on_raw.join("\n"));
    assert!(on_raw.len() <= 5);
}
