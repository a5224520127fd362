INSERT INTO orders
WITH k -> (cityHash64({seed:UInt64}, number, k) % 1000000 + 0.5) / 1000000 AS draw
SELECT
    toDateTime({start:UInt32} + intDiv(number * {seconds:UInt64}, {rows:UInt64}), 'UTC') AS ts,
    1 + toUInt32(pow(draw(1), 3) * 10),
    toUInt64(pow(draw(2), 2) * 200000),
    -- One order in fifty is a refund.
    toDecimal64(if(draw(3) < 0.02, -1, 1) * 30 * pow(draw(4) / (1 - draw(4)), 0.5), 2),
    ts + toUInt32(pow(draw(5), 20) * 7200)
FROM numbers({rows:UInt64});
