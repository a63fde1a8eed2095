SELECT
  k, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(SESSION(TABLE stragglers PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND))
GROUP BY k, window_start, window_end;
