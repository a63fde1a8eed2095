SELECT
  customer, shop, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(SESSION(TABLE orders PARTITION BY (customer, shop), DESCRIPTOR(ts), INTERVAL '25' SECOND))
GROUP BY customer, shop, window_start, window_end;
