SELECT o.shop, o.window_end, o.n AS ordered, p.n AS paid
FROM (
  SELECT shop, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))
  GROUP BY shop, window_start, window_end
) AS o
LEFT JOIN (
  SELECT shop, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE payments, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND))
  GROUP BY shop, window_start, window_end
) AS p
  ON o.window_start = p.window_start AND o.window_end = p.window_end
  AND o.shop = p.shop;
