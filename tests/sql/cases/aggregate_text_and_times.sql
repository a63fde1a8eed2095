SELECT
  sensor, window_start,
  MIN(note) AS min_note,
  MAX(note) AS max_note,
  MIN(ts) AS earliest,
  MAX(ts) AS latest,
  MAX(level > 3) AS any_high
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
