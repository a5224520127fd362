CREATE TABLE spans (
    Timestamp DateTime64(9, 'UTC'),
    ServiceName LowCardinality(String),
    SpanName LowCardinality(String),
    StatusCode LowCardinality(String),
    Host LowCardinality(String),
    Duration UInt64
) ENGINE = MergeTree
PARTITION BY toYYYYMM(Timestamp)
ORDER BY (ServiceName, SpanName, toDateTime(Timestamp));
