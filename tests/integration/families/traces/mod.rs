//! Spans, with two rollups by the minute whose bucket is named like the raw column.

use super::*;

const IN_RANGE: &str = "FROM spans WHERE $__timeFilter_ms(Timestamp)";

#[test]
fn unaligned_ranges_equal_raw() {
    let traces = load!();
    let latency = format!(
        "SELECT $__timeInterval(Timestamp) AS time, ServiceName, count() AS spans, max(Duration) / 1e6 AS slowest,
            avg(Duration) / 1e6 AS mean, quantile(0.95)(Duration) / 1e6 AS p95 {IN_RANGE}
        GROUP BY time, ServiceName ORDER BY time"
    );
    for (query, step) in [(traces.within_a_day(&latency), 300), (traces.over_four_weeks(&latency), 86_400)] {
        query.interval(step).format(Format::TimeSeries).approximate(&["p95"]).equals_raw().assert_via(&["by_service"]);
    }

    let errors = format!("SELECT ServiceName, countIf(StatusCode = 'Error') / count() {IN_RANGE} GROUP BY ServiceName");
    traces.over_four_weeks(&errors).equals_raw().assert_via(&["by_service"]);

    let slowest = format!(
        "SELECT SpanName, avg(Duration) AS mean {IN_RANGE} AND ServiceName = 'cart'
        GROUP BY SpanName ORDER BY mean DESC LIMIT 5"
    );
    traces
        .over_four_weeks(&slowest)
        .equals_raw()
        .assert_via(&["by_span"])
        .assert_refused("by_service", "missing_dimension");
}

#[test]
fn refusals_go_to_raw() {
    let traces = load!();
    traces.assert_serves_only_what_it_covers("by_service", &format!("SELECT count(), max(Duration) {IN_RANGE}"));

    let series = format!("SELECT $__timeInterval(Timestamp) AS time, count() {IN_RANGE} GROUP BY time");
    traces.within_a_day(&series).interval(90).equals_raw().assert_raw("granularity");

    traces.over_four_weeks(&format!("SELECT min(Duration) {IN_RANGE}")).equals_raw().assert_raw("missing_state");

    let by_host = format!("SELECT Host, count() {IN_RANGE} GROUP BY Host");
    traces.over_four_weeks(&by_host).equals_raw().assert_raw("missing_dimension");
}
