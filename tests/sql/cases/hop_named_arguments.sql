SELECT
  window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids,
  COUNT(DISTINCT sensor) AS sensors,
  AVG(reading) AS mean
FROM TABLE(HOP(
  DATA => TABLE readings, TIMECOL => DESCRIPTOR(ts),
  SLIDE => INTERVAL '10' SECOND, SIZE => INTERVAL '30' SECOND))
GROUP BY window_start, window_end;
