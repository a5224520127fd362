CREATE TABLE hourly (
    hour DateTime('UTC'),
    metric LowCardinality(String),
    route LowCardinality(String),
    device_tier LowCardinality(String),
    country FixedString(2),
    samples AggregateFunction(count),
    levels AggregateFunction(quantilesTDigest(0.5, 0.75, 0.9, 0.99), Float64),
    good AggregateFunction(sum, UInt32),
    poor AggregateFunction(sum, UInt32)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(hour)
ORDER BY (metric, route, device_tier, country, hour)
TTL hour + INTERVAL 13 MONTH;

CREATE MATERIALIZED VIEW hourly_view TO hourly AS
SELECT toStartOfHour(ts) AS hour, metric, route, device_tier, country,
    countState() AS samples,
    quantilesTDigestState(0.5, 0.75, 0.9, 0.99)(value) AS levels,
    sumState(toUInt32(rating = 'good')) AS good,
    sumState(toUInt32(rating = 'poor')) AS poor
FROM vitals
GROUP BY hour, metric, route, device_tier, country;

CREATE TABLE daily (
    day DateTime('UTC'),
    metric LowCardinality(String),
    route LowCardinality(String),
    device_tier LowCardinality(String),
    country FixedString(2),
    samples AggregateFunction(count),
    levels AggregateFunction(quantilesTDigest(0.5, 0.75, 0.9, 0.99), Float64),
    good AggregateFunction(sum, UInt32),
    poor AggregateFunction(sum, UInt32)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(day)
ORDER BY (metric, route, device_tier, country, day)
TTL day + INTERVAL 13 MONTH;

CREATE MATERIALIZED VIEW daily_view TO daily AS
SELECT toStartOfDay(hour) AS day, metric, route, device_tier, country,
    countMergeState(samples) AS samples,
    quantilesTDigestMergeState(0.5, 0.75, 0.9, 0.99)(levels) AS levels,
    sumMergeState(good) AS good,
    sumMergeState(poor) AS poor
FROM hourly
GROUP BY day, metric, route, device_tier, country;
