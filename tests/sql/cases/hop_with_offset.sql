SELECT
  window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(HOP(
  TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND, INTERVAL '20' SECOND, INTERVAL '3' SECOND))
GROUP BY window_start, window_end;
