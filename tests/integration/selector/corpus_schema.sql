CREATE TABLE requests (
  ts DateTime64(3), day Date DEFAULT toDate(ts), service LowCardinality(String), region LowCardinality(Nullable(String)),
  status UInt16, method Enum8('GET' = 1, 'POST' = 2), url String, user UInt64, ms Float64, bytes Nullable(UInt32),
  price Decimal(12, 2), tags Array(String), counters Map(String, UInt32)
) ENGINE = MergeTree PARTITION BY toYYYYMM(ts) ORDER BY (service, ts);

CREATE TABLE hourly (
  hour DateTime, service LowCardinality(String), region LowCardinality(Nullable(String)), status UInt16,
  method Enum8('GET' = 1, 'POST' = 2), n SimpleAggregateFunction(sum, UInt64), total_ms SimpleAggregateFunction(sum, Float64),
  fastest SimpleAggregateFunction(min, Float64), slowest AggregateFunction(max, Float64),
  total_bytes AggregateFunction(sum, Nullable(UInt32)), sized AggregateFunction(count, Nullable(UInt32)),
  revenue SimpleAggregateFunction(sum, Decimal(38, 2)), slow SimpleAggregateFunction(sum, UInt64),
  users AggregateFunction(uniq, UInt64), latency AggregateFunction(quantiles(0.5, 0.99), Float64),
  first_seen SimpleAggregateFunction(min, DateTime64(3)), last_seen SimpleAggregateFunction(max, DateTime64(3))
) ENGINE = AggregatingMergeTree ORDER BY (service, hour, region, status, method) SETTINGS allow_nullable_key = 1;
CREATE MATERIALIZED VIEW to_hourly TO hourly AS
SELECT toStartOfHour(ts) AS hour, service, region, status, method, count() AS n, sum(ms) AS total_ms, min(ms) AS fastest,
  maxState(ms) AS slowest, sumState(bytes) AS total_bytes, countState(bytes) AS sized, sum(price) AS revenue,
  sum(ms > 500) AS slow, uniqState(user) AS users, quantilesState(0.5, 0.99)(ms) AS latency, min(ts) AS first_seen, max(ts) AS last_seen
FROM requests GROUP BY ALL;

CREATE MATERIALIZED VIEW daily ENGINE = AggregatingMergeTree ORDER BY (service, date) AS
SELECT toDate(hour) AS date, service, sumSimpleState(n) AS n, uniqMergeState(users) AS users, sumSimpleState(revenue) AS revenue
FROM hourly GROUP BY date, service;

CREATE MATERIALIZED VIEW pages ENGINE = AggregatingMergeTree ORDER BY (ts, page) AS
SELECT toStartOfInterval(ts, INTERVAL 15 MINUTE) AS ts, cutQueryString(url) AS page, countState() AS n, avgState(ms) AS mean,
  uniqExactState(user) AS users, argMaxState(url, ms) AS slowest_url, argMinState(user, ms) AS fastest_user,
  uniqArrayState(tags) AS tag_kinds, sumMapState(counters) AS counted, avgIfState(ms, status >= 500) AS failing_ms,
  maxOrNullIfState(ms, method = 'POST') AS slowest_post, groupUniqArrayState(service) AS services
FROM requests GROUP BY ts, page;

CREATE MATERIALIZED VIEW errors ENGINE = SummingMergeTree ORDER BY (minute, service) AS
SELECT toStartOfMinute(ts) AS minute, service, count() AS n FROM requests WHERE status >= 500 GROUP BY minute, service;

CREATE TABLE teams (service String, team String) ENGINE = Memory;
INSERT INTO teams VALUES ('api', 'core'), ('web', 'front'), ('cart', 'front');

INSERT INTO requests (ts, service, region, status, method, url, user, ms, bytes, price, tags, counters)
SELECT toDateTime64('2026-01-25', 3) + number * 977.123, ['api', 'web', 'cart', 'auth'][1 + cityHash64(number, 1) % 7 % 4],
  ['eu', 'us', NULL][1 + cityHash64(number, 2) % 3], [200, 200, 200, 404, 500, 503][1 + cityHash64(number, 3) % 6], 1 + number % 2,
  '/p' || toString(cityHash64(number, 4) % 5) || '?id=' || toString(number), cityHash64(number, 5) % 300,
  number * 7919 % 6007 / 8, if(number % 9 = 0, NULL, number % 1000), number % 500 / 4,
  [toString(number % 11), toString(number % 3)], map('hit', number % 2, 'retry', number % 5)
FROM numbers(6000);
