SELECT window_start, visitor, id
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end, visitor ORDER BY ts DESC) AS place
  FROM TABLE(TUMBLE(TABLE visits, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place = 1;
