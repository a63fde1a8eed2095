SELECT window_start, place, id, level, note
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end ORDER BY level DESC NULLS FIRST, note ASC NULLS LAST, id) AS place
  FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place <= 3;
