SELECT
  sensor, window_start,
  COUNT(*) AS n,
  COUNT(1) AS ones,
  COUNT(level) AS levels,
  COUNT(DISTINCT level) AS distinct_levels,
  COUNT(DISTINCT note) AS distinct_notes
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
