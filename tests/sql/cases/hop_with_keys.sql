SELECT
  sensor, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
