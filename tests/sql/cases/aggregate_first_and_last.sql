SELECT
  sensor, window_start,
  FIRST_VALUE(id) AS first_id,
  LAST_VALUE(id) AS last_id,
  FIRST_VALUE(note) AS first_note,
  LAST_VALUE(note) AS last_note,
  LAST_VALUE(level) AS last_level
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end;
