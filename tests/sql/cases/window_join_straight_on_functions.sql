SELECT o.id AS order_id, p.id AS payment_id, o.window_start
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND)) AS o
JOIN TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND)) AS p
  ON o.window_start = p.window_start AND o.window_end = p.window_end
  AND o.customer = p.customer
  AND o.shop = p.shop;
