CREATE TABLE orders (
    ts DateTime('UTC'),
    tenant_id UInt32,
    user_id UInt64,
    amount Decimal(18, 2),
    inserted_at DateTime('UTC') DEFAULT now()
) ENGINE = MergeTree
PARTITION BY toYYYYMM(ts)
ORDER BY (tenant_id, ts);
