CREATE TABLE daily (
    date Date,
    project_id LowCardinality(String),
    page_path String,
    device_tier LowCardinality(String),
    views AggregateFunction(count),
    lcp_p75 AggregateFunction(quantileTDigest(0.75), Float32),
    inp_p75 AggregateFunction(quantileTDigest(0.75), Float32),
    cls_p75 AggregateFunction(quantileTDigest(0.75), Float32)
) ENGINE = AggregatingMergeTree
PARTITION BY toYYYYMM(date)
ORDER BY (project_id, page_path, device_tier, date);

CREATE MATERIALIZED VIEW daily_view TO daily AS
SELECT toDate(timestamp) AS date, project_id, page_path, device_tier,
    countState() AS views,
    quantileTDigestState(0.75)(lcp_ms) AS lcp_p75,
    quantileTDigestState(0.75)(inp_ms) AS inp_p75,
    quantileTDigestState(0.75)(cls) AS cls_p75
FROM page_views
WHERE lcp_ms > 0
GROUP BY date, project_id, page_path, device_tier;
