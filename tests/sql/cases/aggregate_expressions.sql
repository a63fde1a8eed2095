SELECT
  window_end - INTERVAL '1' SECOND AS last_second,
  SUM(level * 2 + 1) AS weighted,
  MAX(reading) - MIN(reading) AS spread,
  SUM(CASE WHEN level < 0 THEN 1 ELSE 0 END) AS negatives,
  AVG(CAST(level AS DOUBLE)) AS mean,
  ROUND(AVG(cost), 1) AS rounded,
  SUM(cost) / COUNT(*) AS cost_each,
  SUM(cost * level) AS bill,
  COALESCE(MIN(note), '-') || '!' AS first_note
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
