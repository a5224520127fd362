CREATE TABLE events (
    ts DateTime('UTC'),
    org_id UInt32,
    environment LowCardinality(String),
    tenant_id String,
    event_name LowCardinality(String),
    user_id String,
    properties Map(LowCardinality(String), String),
    numbers Map(LowCardinality(String), Float64)
) ENGINE = MergeTree
PARTITION BY toYYYYMM(ts)
ORDER BY (org_id, environment, tenant_id, event_name, ts);
