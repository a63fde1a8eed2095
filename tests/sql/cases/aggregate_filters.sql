SELECT
  window_start,
  COUNT(*) FILTER (WHERE level > 3) AS high,
  SUM(level) FILTER (WHERE sensor = 'b') AS b_total,
  COUNT(DISTINCT sensor) FILTER (WHERE reading < 50) AS quiet_sensors,
  AVG(reading) FILTER (WHERE note IS NULL) AS unnoted_mean
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
