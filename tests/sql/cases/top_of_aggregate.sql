SELECT window_start, place, sensor, total
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end ORDER BY total DESC, sensor) AS place
  FROM (
    SELECT sensor, window_start, window_end, SUM(id) AS total
    FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY sensor, window_start, window_end
  )
)
WHERE place <= 2;
