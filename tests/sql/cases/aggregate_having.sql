SELECT
  sensor, window_start,
  COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end
HAVING COUNT(*) > 1 AND SUM(level) > 0 AND sensor <> 'x';
