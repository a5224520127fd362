"""Panels for the schemas in tests/integration/families."""

from .panels import TIME_SERIES, Panel

SPANS = "FROM spans WHERE $__timeFilter_ms(Timestamp)"
EVENTS = "FROM events WHERE $__timeFilter(ts) AND org_id = 1 AND environment = 'production'"
VITALS = "FROM vitals WHERE $__timeFilter(ts) AND metric = 'LCP'"
PAINTED = "FROM page_views WHERE $__timeFilter_ms(timestamp) AND lcp_ms > 0"


def series(title: str, time: str, measures: str, rows: str) -> Panel:
    return Panel(title, f"SELECT {time} AS time, {measures} {rows} GROUP BY ALL ORDER BY time", TIME_SERIES)


def breakdown(title: str, key: str, measures: str, rows: str) -> Panel:
    return Panel(title, f"SELECT {key} AS name, {measures} {rows} GROUP BY name ORDER BY name")


PANELS = {
    "traces": [
        series("latency", "$__timeInterval(Timestamp)", "ServiceName, quantile(0.95)(Duration) AS p95", SPANS),
        breakdown("errors", "ServiceName", "countIf(StatusCode = 'Error') AS errors, count() AS spans", SPANS),
        breakdown(
            "one service's spans",
            "SpanName",
            "avg(Duration) AS mean, max(Duration) AS slowest",
            f"{SPANS} AND ServiceName = 'cart'",
        ),
    ],
    "tenant_events": [
        series("events", "$__timeInterval(ts)", "event_name, count() AS total", EVENTS),
        series("daily users", "toStartOfDay(ts)", "uniqHLL12(user_id) AS users", EVENTS),
        breakdown("countries", "properties['country']", "count() AS total", f"{EVENTS} AND tenant_id = 'tenant-2'"),
        Panel("a bare count", f"SELECT count() AS total {EVENTS}"),
    ],
    # Its rollups have four dimensions and time last in the key, and often lose to raw.
    "vitals_long": [
        breakdown("p75 by route", "route", "quantileTDigest(0.75)(value) AS p75, count() AS samples", VITALS),
        series("p75 by hour", "toStartOfHour(ts)", "quantileTDigest(0.75)(value) AS p75", VITALS),
        series("samples by hour", "toStartOfHour(ts)", "count() AS samples", "FROM vitals WHERE $__timeFilter(ts)"),
    ],
    "vitals_wide": [
        breakdown("p75 by page", "page_path", "quantileTDigest(0.75)(lcp_ms) AS p75, count() AS views", PAINTED),
        series("p75 by day", "toDate(timestamp)", "device_tier, quantileTDigest(0.75)(inp_ms) AS p75", PAINTED),
    ],
}
