-- Rows that the filter drops still move the watermark.
SELECT
  window_start,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '10' SECOND))
WHERE k = 'b'
GROUP BY window_start, window_end;
