SELECT
  UPPER(sensor) AS name,
  MOD(level, 2) AS parity,
  window_start,
  COUNT(*) AS n,
  SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY UPPER(sensor), MOD(level, 2), window_start, window_end;
