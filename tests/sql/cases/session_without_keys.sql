SELECT
  window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids,
  COUNT(DISTINCT visitor) AS visitors
FROM TABLE(SESSION(TABLE visits, DESCRIPTOR(ts), INTERVAL '5' SECOND))
GROUP BY window_start, window_end;
