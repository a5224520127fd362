CREATE TABLE hourly (
    hour DateTime('UTC'),
    tenant_id UInt32,
    orders AggregateFunction(count),
    buyers AggregateFunction(uniq, UInt64),
    revenue AggregateFunction(sum, Decimal(18, 2))
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(hour)
ORDER BY (tenant_id, hour);

CREATE MATERIALIZED VIEW hourly_view TO hourly AS
SELECT toStartOfHour(ts) AS hour, tenant_id, countState() AS orders, uniqState(user_id) AS buyers,
    sumState(amount) AS revenue
FROM orders
GROUP BY hour, tenant_id;

CREATE TABLE hourly_sums (
    hour DateTime('UTC'),
    tenant_id UInt32,
    orders UInt64,
    revenue Decimal(38, 2)
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(hour)
ORDER BY (tenant_id, hour);

CREATE MATERIALIZED VIEW hourly_sums_view TO hourly_sums AS
SELECT toStartOfHour(ts) AS hour, tenant_id, count() AS orders, sum(amount) AS revenue
FROM orders
GROUP BY hour, tenant_id;

CREATE TABLE daily_summary (
    day Date,
    tenant_id UInt32,
    orders UInt64,
    revenue Decimal(38, 2),
    largest Decimal(18, 2)
) ENGINE = MergeTree
ORDER BY (tenant_id, day);

-- EMPTY leaves the first refresh to SYSTEM REFRESH VIEW, or to the schedule.
CREATE MATERIALIZED VIEW daily_summary_view REFRESH AFTER 1 DAY TO daily_summary EMPTY AS
SELECT toDate(ts) AS day, tenant_id, count() AS orders, sum(amount) AS revenue, max(amount) AS largest
FROM orders
GROUP BY day, tenant_id;
