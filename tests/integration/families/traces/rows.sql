INSERT INTO spans
-- The eight spans of a trace start in the same second, in one service.
WITH k -> (cityHash64({seed:UInt64}, number, k) % 1000000 + 0.5) / 1000000 AS draw,
    number - number % 8 AS trace
SELECT
    fromUnixTimestamp64Nano(
        toInt64({start:UInt32} + intDiv(trace * {seconds:UInt64}, {rows:UInt64})) * 1000000000 + toInt64(draw(1) * 1e9),
        'UTC'
    ),
    ['gateway', 'cart', 'search', 'payment', 'mail'][1 + cityHash64({seed:UInt64}, trace) % 5],
    concat('operation-', toString(toUInt8(pow(draw(2), 2) * 20))),
    if(draw(3) < 0.03, 'Error', 'Ok'),
    concat('host-', toString(toUInt8(draw(4) * 12))),
    toUInt64(2e7 * pow(draw(5) / (1 - draw(5)), 0.6))
FROM numbers({rows:UInt64});
