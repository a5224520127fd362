CREATE TABLE page_views (
    timestamp DateTime64(3, 'UTC'),
    project_id LowCardinality(String),
    session_id UUID,
    page_path String,
    device_tier LowCardinality(String),
    country LowCardinality(String),
    lcp_ms Float32,
    inp_ms Float32,
    cls Float32
) ENGINE = MergeTree
PARTITION BY toYYYYMM(timestamp)
ORDER BY (project_id, page_path, device_tier, timestamp);
