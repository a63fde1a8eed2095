SELECT
  sensor, window_start, window_end,
  COUNT(*) AS n,
  SUM(id) AS ids,
  AVG(cost) AS mean,
  MAX(note) AS last_note
FROM TABLE(SESSION(
  DATA => TABLE readings PARTITION BY sensor, TIMECOL => DESCRIPTOR(ts),
  GAP => INTERVAL '5' SECOND))
GROUP BY sensor, window_start, window_end;
