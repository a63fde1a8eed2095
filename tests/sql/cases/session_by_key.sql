SELECT
  visitor, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(SESSION(TABLE visits PARTITION BY visitor, DESCRIPTOR(ts), INTERVAL '5' SECOND))
GROUP BY visitor, window_start, window_end;
