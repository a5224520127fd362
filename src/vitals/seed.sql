INSERT INTO web_vitals (ts, project, metric, route, device_tier, network, country, session, id, value)
WITH
    -- Rows are spread evenly over each slice of time.
    roundDown(number, {firsts}) AS first,
    transform(first, {firsts}, {starts}, 0) + (number - first) * transform(first, {firsts}, {paces}, 0.) AS second,

    -- Fourteen rows make a session of three page views. Nobody interacts with the third, so it has no INP.
    number % 14 % 5 + 1 AS m,
    intHash64(intDiv(number, 14) + 1) AS visitor,
    intHash64(visitor + intDiv(number % 14, 5) + 1) AS page_view,
    intHash64(page_view + m) AS sample,

    -- Each 16 bits of a hash are one uniform draw; powers of it skew the choice.
    bitAnd(visitor, 65535) / 65536 AS project_draw,
    bitAnd(bitShiftRight(visitor, 16), 65535) / 65536 AS device_draw,
    bitAnd(bitShiftRight(visitor, 32), 65535) / 65536 AS network_draw,
    bitShiftRight(visitor, 48) / 65536 AS country_draw,
    bitAnd(page_view, 65535) / 65536 AS route_draw,
    project_draw < 0.85 AS is_shop,
    toUInt8(if(is_shop, 1 + 30 * route_draw * route_draw * route_draw, 31 + 10 * route_draw * route_draw)) AS r,
    toUInt8(1 + 24 * country_draw * country_draw * country_draw) AS c,
    1 + (device_draw > 0.4) + (device_draw > 0.82) AS d,
    1 + (network_draw > 0.66) + (network_draw > 0.9) + (network_draw > 0.985) AS n,

    -- The logit of a uniform draw is bell-shaped, so values have a long right tail.
    (bitAnd(sample, 65535) + 0.5) / 65536 AS value_draw,
    exp(log(value_draw / (1 - value_draw)) * [0.24, 0.3, 0.55, 0.24, 0.36][m]) AS luck,
    m IN (1, 2, 4) AS is_loading,
    [1080, 290, 0.027, 760, 66][m] * luck
        * (0.72 + (r * 7 + m * 5) % 11 * 0.04)
        * if(m = 5, [0.7, 1.1, 2.6][d], [0.85, 1.05, 1.6][d])
        * if(is_loading, [0.95, 1, 1.75, 3.6][n] * (0.92 + c * c * 0.0012), 1)
        * (0.98 + 0.025 * sin(second / 61000 + m) + 0.02 * sin(second / 27000 + 2 * m))
        -- The regression: the product page's largest image became slow.
        * if(m = 1 AND r = 1 AND second >= {regression}, 2.9, 1) AS measured
SELECT
    toDateTime(toUInt32(second), 'UTC'),
    if(is_shop, 'demo-shop', 'demo-docs'),
    ['LCP', 'TTFB', 'CLS', 'FCP', 'INP'][m],
    [
        '/product/:id', '/', '/search', '/category/:id', '/cart', '/checkout', '/login', '/deals', '/account',
        '/orders', '/orders/:id', '/wishlist', '/product/:id/reviews', '/checkout/payment', '/checkout/done',
        '/signup', '/brands', '/brands/:id', '/compare', '/stores', '/stores/:id', '/gift-cards', '/help',
        '/help/returns', '/help/shipping', '/account/addresses', '/account/payment', '/contact', '/about', '/careers',
        '/docs', '/docs/start', '/docs/api', '/docs/api/:id', '/docs/guides', '/docs/search', '/blog', '/blog/:id',
        '/changelog', '/status'
    ][r],
    ['high', 'mid', 'low'][d],
    ['4g', 'unknown', '3g', '2g'][n],
    [
        'US', 'DE', 'GB', 'FR', 'CA', 'JP', 'NL', 'ES', 'IT', 'SE', 'PL', 'KR',
        'AU', 'MX', 'TR', 'BR', 'AR', 'ZA', 'IN', 'VN', 'ID', 'PH', 'EG', 'NG'
    ][c],
    visitor,
    sample,
    -- Browsers report INP in steps of 8 ms, and many pages never shift.
    multiIf(m = 5, 8 * ceil(measured / 8), m != 3, round(measured), value_draw < 0.3, 0, round(measured, 4))
FROM numbers({first}, {rows})
