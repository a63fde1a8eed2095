SELECT window_start, sensor, id, ts
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end, sensor ORDER BY ts ASC) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place = 1;
