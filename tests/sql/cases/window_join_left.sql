SELECT o.id AS order_id, p.id AS payment_id,
  COALESCE(o.window_start, p.window_start) AS opens
FROM (
  SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))
) AS o
LEFT JOIN (
  SELECT * FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND))
) AS p
  ON o.window_start = p.window_start AND o.window_end = p.window_end
  AND o.customer = p.customer;
