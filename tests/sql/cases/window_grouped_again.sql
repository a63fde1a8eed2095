SELECT
  window_start, window_end,
  COUNT(*) AS sensors,
  MAX(n) AS busiest
FROM (
  SELECT sensor, window_start, window_end, COUNT(*) AS n
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
  GROUP BY sensor, window_start, window_end
)
GROUP BY window_start, window_end;
