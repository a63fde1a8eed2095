CREATE VIEW counts AS
SELECT sensor, window_time AS counted_at, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY sensor, window_start, window_end, window_time;

SELECT
  window_start, window_end,
  COUNT(*) AS parts,
  SUM(n) AS total,
  MAX(n) AS busiest
FROM TABLE(TUMBLE(TABLE counts, DESCRIPTOR(counted_at), INTERVAL '30' SECOND))
GROUP BY window_start, window_end;
