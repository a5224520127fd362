//! Product analytics for many tenants: counts and distinct users, by the hour and the day, with and without details.

use super::*;

const IN_RANGE: &str = "FROM events WHERE $__timeFilter(ts) AND org_id = 1 AND environment = 'production'";

#[test]
fn calendar_steps_come_from_the_daily_rollups() {
    let events = load!();
    for step in ["toStartOfDay(ts)", "toStartOfWeek(ts)", "toMonday(ts)", "toStartOfMonth(ts)"] {
        let counts = format!("SELECT {step} AS time, event_name, count() {IN_RANGE} GROUP BY ALL ORDER BY time");
        events.over(8, 72, &counts).format(Format::TimeSeries).equals_raw().assert_uses("daily_counts");

        let users = format!("SELECT {step} AS time, uniqHLL12(user_id) AS users {IN_RANGE} GROUP BY time");
        events.over(8, 72, &users).approximate(&["users"]).equals_raw().assert_uses("daily_users");
    }
}

#[test]
fn each_query_finds_its_own_rollup() {
    let events = load!();
    let by_country = format!("SELECT properties['country'] AS country, count() {IN_RANGE} GROUP BY country");
    events.over_four_weeks(&by_country).equals_raw().assert_uses("daily_counts_detailed");
    events.within_a_day(&by_country).equals_raw().assert_via(&["hourly_counts_detailed"]);

    let paying = format!("SELECT uniqHLL12(user_id) AS users {IN_RANGE} AND properties['plan'] = 'pro'");
    events.over_four_weeks(&paying).approximate(&["users"]).equals_raw().assert_uses("daily_users_detailed");

    let series = |filter| format!("SELECT $__timeInterval(ts) AS time, count() {IN_RANGE} {filter} GROUP BY time");
    events.within_a_day(&series("")).interval(900).equals_raw().assert_via(&["five_minute_counts"]);
    let own_tenant = series("AND tenant_id = 'tenant-0'");
    events.within_a_day(&own_tenant).interval(60).equals_raw().assert_via(&["tenant_0_minute_counts"]);
    let other_tenant = events.within_a_day(&series("AND tenant_id = 'tenant-2'")).interval(60).equals_raw();
    other_tenant.assert_raw("granularity").assert_refused("tenant_0_minute_counts", "filter_not_implied");
}

#[test]
fn refusals_go_to_raw() {
    let events = load!();
    events.assert_serves_only_what_it_covers("daily_counts", &format!("SELECT count() {IN_RANGE}"));

    let series = format!("SELECT $__timeInterval(ts) AS time, count() {IN_RANGE} GROUP BY time");
    events.within_a_day(&series).interval(420).equals_raw().assert_raw("granularity");

    events.over_four_weeks(&format!("SELECT uniqExact(user_id) {IN_RANGE}")).equals_raw().assert_raw("missing_state");

    let by_referrer = format!("SELECT properties['referrer'] AS referrer, count() {IN_RANGE} GROUP BY referrer");
    events.over_four_weeks(&by_referrer).equals_raw().assert_raw("missing_dimension");
}
