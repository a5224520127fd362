-- Views and LCP
SELECT count() AS views, quantileIf(0.75)(lcp_ms, lcp_ms > 0) AS lcp
FROM page_views WHERE $__timeFilter(timestamp);

-- INP
SELECT quantile(0.75)(inp_ms) AS inp
FROM page_views WHERE $__timeFilter(timestamp);

-- CLS
SELECT quantile(0.75)(cls) AS shift
FROM page_views WHERE $__timeFilter(timestamp);

-- LCP over time
SELECT $__timeInterval(timestamp) AS time, quantileIf(0.75)(lcp_ms, lcp_ms > 0) AS lcp
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY time ORDER BY time;

-- INP over time
SELECT $__timeInterval(timestamp) AS time, quantile(0.75)(inp_ms) AS inp
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY time ORDER BY time;

-- Good LCP
SELECT $__timeInterval(timestamp) AS time, countIf(lcp_ms > 0 AND lcp_ms <= 2500) / countIf(lcp_ms > 0) AS good
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY time ORDER BY time;

-- Views by project
SELECT $__timeInterval(timestamp) AS time, project_id, count() AS views
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY time, project_id ORDER BY time, project_id;

-- INP by device
SELECT device_tier, quantile(0.75)(inp_ms) AS inp
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY device_tier ORDER BY device_tier;

-- Mean INP by device
SELECT $__timeInterval(timestamp) AS time, device_tier, avg(inp_ms) AS inp
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY time, device_tier ORDER BY time, device_tier;

-- Countries
SELECT country, count() AS views, avg(cls) AS shift
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY country ORDER BY country;

-- Pages
SELECT page_path, count() AS views, avg(lcp_ms) AS lcp
FROM page_views WHERE $__timeFilter(timestamp)
GROUP BY page_path ORDER BY page_path;

-- The shop's countries
SELECT $__timeInterval(timestamp) AS time, country, count() AS views
FROM page_views WHERE $__timeFilter(timestamp) AND project_id = 'shop'
GROUP BY time, country ORDER BY time, country;
