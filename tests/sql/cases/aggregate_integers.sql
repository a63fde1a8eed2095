SELECT
  sensor, window_start,
  SUM(level) AS total,
  MIN(level) AS lowest,
  MAX(level) AS highest,
  AVG(level) AS mean
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
