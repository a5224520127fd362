CREATE TABLE IF NOT EXISTS web_vitals
(
    ts          DateTime('UTC') CODEC(Delta, LZ4),
    project     LowCardinality(String),
    metric      LowCardinality(String),
    route       LowCardinality(String),
    device_tier LowCardinality(String),
    network     LowCardinality(String),
    country     LowCardinality(String),
    session     UInt64 COMMENT 'A hash of the session id',
    id          UInt64 COMMENT 'A hash of the id under which the browser reported the value',
    value       Float32 COMMENT 'Milliseconds; CLS has no unit',
    rating      Enum8('good' = 1, 'needs-improvement' = 2, 'poor' = 3) MATERIALIZED multiIf(
        value <= toFloat32(transform(metric, ['LCP', 'INP', 'CLS', 'FCP', 'TTFB'], [2500, 200, 0.1, 1800, 800], 0.)), 'good',
        value <= toFloat32(transform(metric, ['LCP', 'INP', 'CLS', 'FCP', 'TTFB'], [4000, 500, 0.25, 3000, 1800], 0.)), 'needs-improvement',
        'poor')
)
ENGINE = MergeTree
PARTITION BY toDate(ts)
ORDER BY (metric, ts)
TTL ts + INTERVAL 90 DAY
SETTINGS ttl_only_drop_parts = 1, non_replicated_deduplication_window = 10000
