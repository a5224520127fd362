INSERT INTO vitals
SELECT ts, metric, route, device_tier, network, country, value,
    multiIf(value <= good_up_to, 'good', value <= good_up_to * 2, 'needs-improvement', 'poor')
FROM (
    WITH k -> (cityHash64({seed:UInt64}, number, k) % 1000000 + 0.5) / 1000000 AS draw
    SELECT
        toDateTime({start:UInt32} + intDiv(number * {seconds:UInt64}, {rows:UInt64}), 'UTC') AS ts,
        1 + toUInt8(draw(1) * 5) AS which,
        ['LCP', 'INP', 'CLS', 'FCP', 'TTFB'][which] AS metric,
        [2500, 200, 0.1, 1800, 800][which] AS good_up_to,
        concat('/page/', toString(toUInt8(pow(draw(2), 4) * 30))) AS route,
        ['high', 'mid', 'low'][1 + toUInt8(pow(draw(3), 2) * 3)] AS device_tier,
        ['4g', '3g', '2g'][1 + toUInt8(pow(draw(4), 4) * 3)] AS network,
        ['US', 'DE', 'IN', 'BR', 'JP', 'GB'][1 + toUInt8(pow(draw(5), 3) * 6)] AS country,
        good_up_to * if(device_tier = 'low', 0.9, 0.6) * pow(draw(6) / (1 - draw(6)), 0.35) AS value
    FROM numbers({rows:UInt64})
);
