//! A row per page view, with a daily rollup on a `Date` whose view keeps only the pages that painted.

use super::*;

const PAINTED: &str = "FROM page_views WHERE $__timeFilter_ms(timestamp) AND lcp_ms > 0";

#[test]
fn unaligned_ranges_equal_raw() {
    let vitals = load!();
    let by_page = format!(
        "SELECT page_path, count() AS views, quantileTDigest(0.75)(lcp_ms) AS lcp, quantileTDigest(0.75)(inp_ms) AS inp,
            quantileTDigest(0.75)(cls) AS shift {PAINTED} AND project_id = 'shop' GROUP BY page_path HAVING views > 50"
    );
    vitals.over_four_weeks(&by_page).approximate(&["lcp", "inp", "shift"]).equals_raw().assert_via(&["daily"]);

    let trend = format!(
        "SELECT toDate(timestamp) AS time, device_tier, quantile(0.9)(lcp_ms) AS p90 {PAINTED}
        GROUP BY time, device_tier ORDER BY time"
    );
    vitals.over_four_weeks(&trend).format(Format::TimeSeries).approximate(&["p90"]).equals_raw().assert_via(&["daily"]);

    let whole_seconds = "SELECT count() FROM page_views WHERE $__timeFilter(timestamp) AND lcp_ms > 0";
    vitals.over_four_weeks(whole_seconds).equals_raw().assert_via(&["daily"]);
}

#[test]
fn refusals_go_to_raw() {
    let vitals = load!();
    vitals.assert_serves_only_what_it_covers("daily", &format!("SELECT count() {PAINTED}"));

    let hourly = format!("SELECT toStartOfHour(timestamp) AS time, count() {PAINTED} GROUP BY time");
    vitals.over_four_weeks(&hourly).equals_raw().assert_raw("granularity");

    vitals.over_four_weeks(&format!("SELECT uniq(session_id) {PAINTED}")).equals_raw().assert_raw("missing_state");

    let by_country = format!("SELECT country, count() {PAINTED} GROUP BY country");
    vitals.over_four_weeks(&by_country).equals_raw().assert_raw("missing_dimension");

    let all_pages = "SELECT count() FROM page_views WHERE $__timeFilter_ms(timestamp)";
    vitals.over_four_weeks(all_pages).equals_raw().assert_raw("filter_not_implied");
}
