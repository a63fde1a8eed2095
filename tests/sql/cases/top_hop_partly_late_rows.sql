SELECT window_start, place, id
FROM (
  SELECT *, ROW_NUMBER() OVER (
    PARTITION BY window_start, window_end ORDER BY id DESC) AS place
  FROM TABLE(HOP(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '15' SECOND))
)
WHERE place <= 2;
