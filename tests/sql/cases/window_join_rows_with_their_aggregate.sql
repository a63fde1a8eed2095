SELECT o.id, o.amount, o.window_start
FROM (
  SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))
) AS o
JOIN (
  SELECT window_start, window_end, MAX(amount) AS highest
  FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
) AS p
  ON o.window_start = p.window_start AND o.window_end = p.window_end
  AND o.amount = p.highest;
