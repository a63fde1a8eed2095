SELECT
  window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(DATA => TABLE readings, TIMECOL => DESCRIPTOR(ts), SIZE => INTERVAL '20' SECOND))
GROUP BY window_start, window_end;
