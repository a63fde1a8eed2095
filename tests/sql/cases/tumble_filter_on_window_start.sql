SELECT
  window_start,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE window_start >= TIMESTAMP '2024-03-10 12:00:20' AND sensor <> 'b'
GROUP BY window_start, window_end;
