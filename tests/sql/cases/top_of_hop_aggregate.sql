SELECT window_start, sensor, n
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end ORDER BY n DESC, sensor DESC) AS place
  FROM (
    SELECT sensor, window_start, window_end, COUNT(*) AS n
    FROM TABLE(HOP(TABLE readings, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
    GROUP BY sensor, window_start, window_end
  )
)
WHERE place = 1;
