SELECT o.customer, o.window_start, ordered, paid
FROM (
  SELECT customer, window_start, window_end, SUM(amount) AS ordered
  FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '20' SECOND))
  GROUP BY customer, window_start, window_end
) AS o
JOIN (
  SELECT customer, window_start, window_end, SUM(paid) AS paid
  FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(ts), INTERVAL '20' SECOND))
  GROUP BY customer, window_start, window_end
) AS p
  ON o.window_start = p.window_start AND o.window_end = p.window_end
  AND o.customer = p.customer;
