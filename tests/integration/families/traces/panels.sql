-- Spans and errors
SELECT count() AS spans, countIf(StatusCode = 'Error') AS errors
FROM spans WHERE $__timeFilter(Timestamp);

-- Latency
SELECT quantile(0.95)(Duration) AS approximate
FROM spans WHERE $__timeFilter(Timestamp);

-- Spans by service
SELECT $__timeInterval(Timestamp) AS time, ServiceName, count() AS spans
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY time, ServiceName ORDER BY time, ServiceName;

-- Error rate
SELECT $__timeInterval(Timestamp) AS time, countIf(StatusCode = 'Error') / count() AS rate
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY time ORDER BY time;

-- Latency over time
SELECT $__timeInterval(Timestamp) AS time, quantile(0.95)(Duration) AS approximate
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY time ORDER BY time;

-- Median by service
SELECT ServiceName, quantile(0.5)(Duration) AS approximate
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY ServiceName ORDER BY ServiceName;

-- Mean by service
SELECT $__timeInterval(Timestamp) AS time, ServiceName, avg(Duration) AS mean
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY time, ServiceName ORDER BY time, ServiceName;

-- Operations
SELECT SpanName, count() AS spans, avg(Duration) AS mean, max(Duration) AS longest
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY SpanName ORDER BY SpanName;

-- Operations of the cart
SELECT $__timeInterval(Timestamp) AS time, SpanName, sum(Duration) AS busy
FROM spans WHERE $__timeFilter(Timestamp) AND ServiceName = 'cart'
GROUP BY time, SpanName ORDER BY time, SpanName;

-- Status
SELECT $__timeInterval(Timestamp) AS time, StatusCode, count() AS spans
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY time, StatusCode ORDER BY time, StatusCode;

-- Hosts
SELECT Host, count() AS spans, avg(Duration) AS mean
FROM spans WHERE $__timeFilter(Timestamp)
GROUP BY Host ORDER BY Host;

-- Errors by host
SELECT $__timeInterval(Timestamp) AS time, Host, count() AS errors
FROM spans WHERE $__timeFilter(Timestamp) AND StatusCode = 'Error'
GROUP BY time, Host ORDER BY time, Host;
