CREATE MATERIALIZED VIEW IF NOT EXISTS {name}_mv TO {name} AS
SELECT
    {bucket}(ts) AS ts,
    metric,
    {dimensions},
    count() AS samples,
    countIf(rating = 'good') AS good,
    countIf(rating = 'poor') AS poor,
    quantileDDState(0.01, 0.75)(value) AS sketch,
    uniqCombinedState(12)(session) AS sessions
FROM web_vitals
GROUP BY ts, metric, {dimensions}
