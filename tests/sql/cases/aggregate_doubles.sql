SELECT
  sensor, window_start,
  SUM(reading) AS total,
  MIN(reading) AS lowest,
  MAX(reading) AS highest,
  AVG(reading) AS mean
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
