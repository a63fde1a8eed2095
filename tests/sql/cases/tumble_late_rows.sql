SELECT
  k, window_start,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY k, window_start, window_end;
