SELECT window_start, k, id
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end, k ORDER BY ts) AS place
  FROM TABLE(TUMBLE(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '10' SECOND))
)
WHERE place = 1;
