-- Each shop's revenue by the minute. `make demo-host` tries two rewrites of the view as shadows.
CREATE TABLE orders (
    shop STRING,
    price INT,
    status STRING,
    placed TIMESTAMP_LTZ(3),
    WATERMARK FOR placed AS placed - INTERVAL '5' SECOND
) WITH ('connector' = 'http');

CREATE VIEW valid AS SELECT * FROM orders WHERE status IS NULL OR status <> 'cancelled';

SELECT shop, window_start, COUNT(*) AS orders, SUM(price) AS revenue
FROM TUMBLE(TABLE valid, DESCRIPTOR(placed), INTERVAL '1' MINUTE)
GROUP BY shop, window_start, window_end;
