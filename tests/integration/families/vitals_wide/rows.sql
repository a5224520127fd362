INSERT INTO page_views
WITH k -> (cityHash64({seed:UInt64}, number, k) % 1000000 + 0.5) / 1000000 AS draw
SELECT
    fromUnixTimestamp64Milli(toInt64(({start:UInt32} + intDiv(number * {seconds:UInt64}, {rows:UInt64})) * 1000 + draw(1) * 999), 'UTC'),
    ['shop', 'blog', 'docs'][1 + toUInt8(pow(draw(2), 2) * 3)],
    reinterpretAsUUID(sipHash128({seed:UInt64}, intDiv(number, 4))),
    concat('/page/', toString(toUInt8(pow(draw(3), 4) * 40))),
    ['high', 'mid', 'low'][1 + toUInt8(pow(draw(4), 2) * 3)],
    ['US', 'DE', 'IN', 'BR', 'JP', 'GB'][1 + toUInt8(pow(draw(5), 3) * 6)],
    -- A page that is left before it paints reports 0.
    if(draw(6) < 0.08, 0, 1700 * pow(draw(7) / (1 - draw(7)), 0.35)),
    110 * pow(draw(8) / (1 - draw(8)), 0.5),
    0.4 * pow(draw(9), 5)
FROM numbers({rows:UInt64});
