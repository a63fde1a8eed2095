SELECT window_start, sensor, place, id
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end, sensor ORDER BY cost DESC, id DESC) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
)
WHERE place <= 2;
