CREATE TABLE vitals (
    ts DateTime('UTC'),
    metric LowCardinality(String),
    route LowCardinality(String),
    device_tier LowCardinality(String),
    network LowCardinality(String),
    country FixedString(2),
    value Float64,
    rating LowCardinality(String)
) ENGINE = MergeTree
PARTITION BY toYYYYMM(ts)
ORDER BY (metric, ts)
TTL ts + INTERVAL 90 DAY;
