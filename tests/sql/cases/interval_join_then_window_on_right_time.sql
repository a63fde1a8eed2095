CREATE VIEW settled AS
SELECT p.ts, p.paid
FROM orders AS o
JOIN payments AS p ON o.customer = p.customer AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND;

SELECT
  window_start,
  COUNT(*) AS n,
  SUM(paid) AS total
FROM TABLE(TUMBLE(TABLE settled, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
