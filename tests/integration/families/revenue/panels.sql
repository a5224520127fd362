-- Revenue
SELECT sum(amount) AS revenue, count() AS n
FROM orders WHERE $__timeFilter(ts);

-- Buyers
SELECT uniqCombined(12)(user_id) AS buyers
FROM orders WHERE $__timeFilter(ts);

-- Typical order
SELECT quantile(0.5)(toFloat64(amount)) AS median
FROM orders WHERE $__timeFilter(ts);

-- Revenue over time
SELECT $__timeInterval(ts) AS time, sum(amount) AS revenue
FROM orders WHERE $__timeFilter(ts)
GROUP BY time ORDER BY time;

-- Buyers over time
SELECT $__timeInterval(ts) AS time, uniqCombined(12)(user_id) AS buyers
FROM orders WHERE $__timeFilter(ts)
GROUP BY time ORDER BY time;

-- Large orders over time
SELECT $__timeInterval(ts) AS time, quantile(0.95)(toFloat64(amount)) AS p95
FROM orders WHERE $__timeFilter(ts)
GROUP BY time ORDER BY time;

-- Mean order
SELECT $__timeInterval(ts) AS time, avg(amount) AS mean
FROM orders WHERE $__timeFilter(ts)
GROUP BY time ORDER BY time;

-- Refunds
SELECT $__timeInterval(ts) AS time, count() AS n, sum(amount) AS refunded
FROM orders WHERE $__timeFilter(ts) AND amount < 0
GROUP BY time ORDER BY time;

-- Revenue by tenant
SELECT $__timeInterval(ts) AS time, tenant_id, sum(amount) AS revenue
FROM orders WHERE $__timeFilter(ts)
GROUP BY time, tenant_id ORDER BY time, tenant_id;

-- Tenants
SELECT tenant_id, count() AS n, uniqCombined(12)(user_id) AS buyers, max(amount) AS largest
FROM orders WHERE $__timeFilter(ts)
GROUP BY tenant_id ORDER BY tenant_id;

-- Weekdays
SELECT toDayOfWeek(ts) AS weekday, sum(amount) AS revenue
FROM orders WHERE $__timeFilter(ts)
GROUP BY weekday ORDER BY weekday;

-- Months
SELECT toStartOfMonth(ts) AS month, sum(amount) AS revenue, count() AS n
FROM orders WHERE $__timeFilter(ts)
GROUP BY month ORDER BY month;
