SELECT
  sensor, window_start,
  SUM(cost) AS total,
  MIN(cost) AS lowest,
  MAX(cost) AS highest,
  AVG(cost) AS mean
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
