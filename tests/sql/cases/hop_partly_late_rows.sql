SELECT
  k, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(HOP(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND))
GROUP BY k, window_start, window_end;
