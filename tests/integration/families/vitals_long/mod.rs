//! A row per metric, with an hourly rollup of states and a daily one fed from it.

use super::*;

#[test]
fn unaligned_ranges_equal_raw() {
    let vitals = load!();
    let by_route = "SELECT route, count() AS samples, quantileTDigest(0.75)(value) AS p75 FROM vitals
        WHERE $__timeFilter(ts) AND metric = 'LCP' GROUP BY route ORDER BY route";
    vitals.over_four_weeks(by_route).approximate(&["p75"]).equals_raw().assert_uses("daily");
    vitals.within_a_day(by_route).approximate(&["p75"]).equals_raw().assert_via(&["hourly"]);

    let shares = "SELECT $__timeInterval(ts) AS time, device_tier, sum(toUInt32(rating = 'good')) / count() AS good,
        countIf(rating = 'poor') AS poor FROM vitals WHERE $__timeFilter(ts) AND country IN ('US', 'DE')
        GROUP BY time, device_tier ORDER BY time";
    let shares = vitals.over_four_weeks(shares).format(Format::TimeSeries);
    shares.clone().interval(86_400).equals_raw().assert_uses("daily");
    shares.interval(6 * 3600).equals_raw().assert_via(&["hourly"]);

    let any_level = "SELECT metric, quantile(0.95)(value) AS p95, quantiles(0.25, 0.5)(value) AS lower FROM vitals
        WHERE $__timeFilter(ts) GROUP BY metric";
    vitals.over_four_weeks(any_level).approximate(&["p95", "lower"]).equals_raw().assert_uses("daily");
}

#[test]
fn refusals_go_to_raw() {
    let vitals = load!();
    vitals.assert_serves_only_what_it_covers("daily", "SELECT count() FROM vitals WHERE $__timeFilter(ts)");

    let series = "SELECT $__timeInterval(ts) AS time, count() FROM vitals WHERE $__timeFilter(ts) GROUP BY time";
    vitals.within_a_day(series).interval(900).equals_raw().assert_raw("granularity");

    let average = "SELECT avg(value) FROM vitals WHERE $__timeFilter(ts)";
    vitals.over_four_weeks(average).equals_raw().assert_raw("missing_state");

    let by_network = "SELECT network, count() FROM vitals WHERE $__timeFilter(ts) GROUP BY network";
    vitals.over_four_weeks(by_network).equals_raw().assert_raw("missing_dimension");
}
