CREATE VIEW ledger AS
SELECT customer, -amount AS change, ts FROM orders
UNION ALL
SELECT customer, paid, ts FROM payments;

SELECT
  customer, window_start,
  COUNT(*) AS n,
  SUM(change) AS balance
FROM TABLE(TUMBLE(TABLE ledger, DESCRIPTOR(ts), INTERVAL '20' SECOND))
GROUP BY customer, window_start, window_end;
