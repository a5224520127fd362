CREATE TABLE ev (ts DateTime, day Date DEFAULT toDate(ts), site String, path String, status UInt16, user UInt64, v Nullable(Float64))
  ENGINE = MergeTree ORDER BY (site, ts);

CREATE TABLE hourly (
  hour DateTime, site String, status UInt16, n UInt64, total Nullable(Float64), valued UInt64,
  peak SimpleAggregateFunction(max, Nullable(Float64)), users AggregateFunction(uniq, UInt64),
  spread AggregateFunction(quantilesTDigest(0.5, 0.9), Nullable(Float64))
) ENGINE = SummingMergeTree ORDER BY (site, status, hour);
CREATE MATERIALIZED VIEW to_hourly TO hourly AS
  SELECT toStartOfHour(ts) AS hour, site, status, count() AS n, sum(v) AS total, count(v) AS valued, max(v) AS peak,
    uniqState(user) AS users, quantilesTDigestState(0.5, 0.9)(v) AS spread
  FROM ev GROUP BY hour, site, status;

CREATE TABLE daily (
  date Date, site String, n SimpleAggregateFunction(sum, UInt64), users AggregateFunction(uniq, UInt64)
) ENGINE = AggregatingMergeTree ORDER BY (site, date);
CREATE MATERIALIZED VIEW to_daily TO daily AS
  SELECT toDate(hour) AS date, site, sum(n) AS n, uniqMergeState(users) AS users FROM hourly GROUP BY date, site;
