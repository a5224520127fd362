CREATE TABLE hourly_counts (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket);

CREATE MATERIALIZED VIEW hourly_counts_view TO hourly_counts AS
SELECT toStartOfHour(ts) AS bucket, org_id, environment, tenant_id, event_name,
    count() AS events
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name;

CREATE TABLE hourly_counts_detailed (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    country LowCardinality(String),
    plan LowCardinality(String),
    browser LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket, country, plan, browser);

CREATE MATERIALIZED VIEW hourly_counts_detailed_view TO hourly_counts_detailed AS
SELECT toStartOfHour(ts) AS bucket, org_id, environment, tenant_id, event_name,
    properties['country'] AS country, properties['plan'] AS plan, properties['browser'] AS browser,
    count() AS events
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name, country, plan, browser;

CREATE TABLE hourly_users (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    users AggregateFunction(uniqHLL12, String)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket);

CREATE MATERIALIZED VIEW hourly_users_view TO hourly_users AS
SELECT toStartOfHour(ts) AS bucket, org_id, environment, tenant_id, event_name,
    uniqHLL12State(user_id) AS users
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name;

CREATE TABLE hourly_users_detailed (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    country LowCardinality(String),
    plan LowCardinality(String),
    browser LowCardinality(String),
    users AggregateFunction(uniqHLL12, String)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket, country, plan, browser);

CREATE MATERIALIZED VIEW hourly_users_detailed_view TO hourly_users_detailed AS
SELECT toStartOfHour(ts) AS bucket, org_id, environment, tenant_id, event_name,
    properties['country'] AS country, properties['plan'] AS plan, properties['browser'] AS browser,
    uniqHLL12State(user_id) AS users
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name, country, plan, browser;

CREATE TABLE daily_counts (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket);

CREATE MATERIALIZED VIEW daily_counts_view TO daily_counts AS
SELECT toStartOfDay(ts) AS bucket, org_id, environment, tenant_id, event_name,
    count() AS events
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name;

CREATE TABLE daily_counts_detailed (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    country LowCardinality(String),
    plan LowCardinality(String),
    browser LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket, country, plan, browser);

CREATE MATERIALIZED VIEW daily_counts_detailed_view TO daily_counts_detailed AS
SELECT toStartOfDay(ts) AS bucket, org_id, environment, tenant_id, event_name,
    properties['country'] AS country, properties['plan'] AS plan, properties['browser'] AS browser,
    count() AS events
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name, country, plan, browser;

CREATE TABLE daily_users (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    users AggregateFunction(uniqHLL12, String)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket);

CREATE MATERIALIZED VIEW daily_users_view TO daily_users AS
SELECT toStartOfDay(ts) AS bucket, org_id, environment, tenant_id, event_name,
    uniqHLL12State(user_id) AS users
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name;

CREATE TABLE daily_users_detailed (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    country LowCardinality(String),
    plan LowCardinality(String),
    browser LowCardinality(String),
    users AggregateFunction(uniqHLL12, String)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket, country, plan, browser);

CREATE MATERIALIZED VIEW daily_users_detailed_view TO daily_users_detailed AS
SELECT toStartOfDay(ts) AS bucket, org_id, environment, tenant_id, event_name,
    properties['country'] AS country, properties['plan'] AS plan, properties['browser'] AS browser,
    uniqHLL12State(user_id) AS users
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name, country, plan, browser;

CREATE TABLE five_minute_counts (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, tenant_id, event_name, bucket);

CREATE MATERIALIZED VIEW five_minute_counts_view TO five_minute_counts AS
SELECT toStartOfFiveMinutes(ts) AS bucket, org_id, environment, tenant_id, event_name,
    count() AS events
FROM events
GROUP BY bucket, org_id, environment, tenant_id, event_name;

CREATE TABLE tenant_0_minute_counts (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    event_name LowCardinality(String),
    events UInt64
) ENGINE = SummingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, event_name, bucket);

CREATE MATERIALIZED VIEW tenant_0_minute_counts_view TO tenant_0_minute_counts AS
SELECT toStartOfMinute(ts) AS bucket, org_id, environment, event_name,
    count() AS events
FROM events
WHERE tenant_id = 'tenant-0'
GROUP BY bucket, org_id, environment, event_name;

CREATE TABLE tenant_1_minute_users (
    bucket DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    event_name LowCardinality(String),
    users AggregateFunction(uniqHLL12, String)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(bucket)
ORDER BY (org_id, environment, event_name, bucket);

CREATE MATERIALIZED VIEW tenant_1_minute_users_view TO tenant_1_minute_users AS
SELECT toStartOfMinute(ts) AS bucket, org_id, environment, event_name,
    uniqHLL12State(user_id) AS users
FROM events
WHERE tenant_id = 'tenant-1'
GROUP BY bucket, org_id, environment, event_name;
