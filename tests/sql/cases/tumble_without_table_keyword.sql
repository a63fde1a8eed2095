SELECT
  window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '20' SECOND)
GROUP BY window_start, window_end;
