CREATE TABLE by_service (
    Timestamp DateTime('UTC'),
    ServiceName LowCardinality(String),
    StatusCode LowCardinality(String),
    count SimpleAggregateFunction(sum, UInt64),
    max_duration SimpleAggregateFunction(max, UInt64),
    avg_duration AggregateFunction(avg, UInt64),
    levels AggregateFunction(quantiles(0.5, 0.95, 0.99), UInt64)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(Timestamp)
ORDER BY (Timestamp, ServiceName, StatusCode);

CREATE MATERIALIZED VIEW by_service_view TO by_service AS
SELECT toStartOfMinute(Timestamp) AS Timestamp, ServiceName, StatusCode,
    count() AS count,
    max(Duration) AS max_duration,
    avgState(Duration) AS avg_duration,
    quantilesState(0.5, 0.95, 0.99)(Duration) AS levels
FROM spans
GROUP BY Timestamp, ServiceName, StatusCode;

CREATE TABLE by_span (
    Timestamp DateTime('UTC'),
    ServiceName LowCardinality(String),
    SpanName LowCardinality(String),
    StatusCode LowCardinality(String),
    count SimpleAggregateFunction(sum, UInt64),
    max_duration SimpleAggregateFunction(max, UInt64),
    avg_duration AggregateFunction(avg, UInt64),
    levels AggregateFunction(quantiles(0.5, 0.95, 0.99), UInt64)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(Timestamp)
ORDER BY (Timestamp, ServiceName, SpanName, StatusCode);

CREATE MATERIALIZED VIEW by_span_view TO by_span AS
SELECT toStartOfMinute(Timestamp) AS Timestamp, ServiceName, SpanName, StatusCode,
    count() AS count,
    max(Duration) AS max_duration,
    avgState(Duration) AS avg_duration,
    quantilesState(0.5, 0.95, 0.99)(Duration) AS levels
FROM spans
GROUP BY Timestamp, ServiceName, SpanName, StatusCode;
