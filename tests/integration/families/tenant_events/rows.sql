INSERT INTO events
WITH k -> (cityHash64({seed:UInt64}, number, k) % 1000000 + 0.5) / 1000000 AS draw,
    toUInt8(pow(draw(1), 4) * 12) AS tenant,
    toUInt32(pow(draw(2), 2) * 5000) AS user
SELECT
    toDateTime({start:UInt32} + intDiv(number * {seconds:UInt64}, {rows:UInt64}), 'UTC'),
    1 + tenant % 2,
    if(draw(3) < 0.95, 'production', 'staging'),
    concat('tenant-', toString(tenant)),
    ['page_view', 'click', 'search', 'sign_in', 'purchase'][1 + toUInt8(pow(draw(4), 3) * 5)],
    concat('user-', toString(tenant), '-', toString(user)),
    map(
        'country', ['US', 'US', 'DE', 'IN', 'BR'][1 + user % 5],
        'plan', ['free', 'free', 'pro'][1 + user % 3],
        'browser', ['Chrome', 'Safari', 'Firefox'][1 + toUInt8(pow(draw(5), 3) * 3)],
        'referrer', concat('site-', toString(toUInt8(draw(6) * 20)))
    ),
    map('seconds', round(draw(7) * 120, 1))
FROM numbers({rows:UInt64});
