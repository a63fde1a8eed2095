SELECT
  window_start, window_end,
  COUNT(*) AS sensors,
  SUM(n) AS total
FROM (
  SELECT sensor, window_start, window_end, COUNT(*) AS n
  FROM TABLE(HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
  GROUP BY sensor, window_start, window_end
)
GROUP BY window_start, window_end;
