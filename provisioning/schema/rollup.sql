CREATE TABLE IF NOT EXISTS {name}
(
    ts       DateTime('UTC'),
    metric   LowCardinality(String),
    {columns},
    samples  SimpleAggregateFunction(sum, UInt64),
    good     SimpleAggregateFunction(sum, UInt64),
    poor     SimpleAggregateFunction(sum, UInt64),
    sketch   AggregateFunction(quantileDD(0.01, 0.75), Float32),
    sessions AggregateFunction(uniqCombined(12), UInt64)
)
ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(ts)
ORDER BY (metric, {key})
TTL ts + INTERVAL 13 MONTH
SETTINGS index_granularity = 32, ttl_only_drop_parts = 1, non_replicated_deduplication_window = 10000
