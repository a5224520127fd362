//! Orders with `Decimal` amounts: hourly states, hourly sums, and a daily summary that is refreshed.

use super::*;

const IN_RANGE: &str = "FROM orders WHERE $__timeFilter(ts)";

#[test]
fn unaligned_ranges_equal_raw() {
    let revenue = load!();
    let by_tenant = format!(
        "SELECT tenant_id, count(), uniq(user_id) AS buyers, sum(amount) {IN_RANGE} GROUP BY tenant_id ORDER BY tenant_id"
    );
    revenue.over_four_weeks(&by_tenant).approximate(&["buyers"]).equals_raw().assert_via(&["hourly"]);

    let series = format!(
        "SELECT $__timeInterval(ts) AS time, sum(amount) AS revenue, sum(amount) / count() AS basket {IN_RANGE}
        AND tenant_id IN (1, 2) GROUP BY time ORDER BY time"
    );
    let only_sums = revenue.db.source(json!({ "excludedRollups": [format!("{}.hourly", revenue.db.name)] }));
    let series = revenue.over_four_weeks(&series).interval(3 * 3600).format(Format::TimeSeries);
    series.equals_raw().assert_accelerated();
    series.through(&only_sums).equals_raw().assert_via(&["hourly_sums"]);
}

#[test]
fn a_refreshed_summary_serves_the_days_that_have_not_changed_since() {
    let revenue = load!();
    revenue.db.sql("SYSTEM REFRESH VIEW daily_summary_view");
    eventually(|| revenue.db.sql("SELECT sum(orders) = (SELECT count() FROM orders) FROM daily_summary") == "1");
    let late = revenue.at(45, "10:00") / 1000;
    revenue.db.sql(&format!("INSERT INTO orders (ts, tenant_id, amount) VALUES ({late}, 1, 999999)"));

    let answer = revenue.over_four_weeks(&format!("SELECT max(amount) {IN_RANGE}")).equals_raw();
    assert_eq!(answer.assert_via(&["daily_summary"]).value(), 999_999);
}

#[test]
fn refusals_go_to_raw() {
    let revenue = load!();
    revenue.assert_serves_only_what_it_covers("hourly", &format!("SELECT uniq(user_id) {IN_RANGE} AND tenant_id = 5"));

    let series = format!("SELECT $__timeInterval(ts) AS time, sum(amount) {IN_RANGE} GROUP BY time");
    revenue.within_a_day(&series).interval(1800).equals_raw().assert_raw("granularity");

    revenue.over_four_weeks(&format!("SELECT min(amount) {IN_RANGE}")).equals_raw().assert_raw("missing_state");

    let by_insertion = format!("SELECT toDate(inserted_at) AS day, sum(amount) {IN_RANGE} GROUP BY day");
    revenue.over_four_weeks(&by_insertion).equals_raw().assert_raw("missing_dimension");
}
