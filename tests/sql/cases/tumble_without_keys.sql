SELECT
  window_start, window_end, window_time,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_time, window_start, window_end;
