SELECT
  id,
  ts < other AS lt,
  ts = ltz AS same_instant,
  ts >= TIMESTAMP '2024-01-31 00:00:00' AS ge,
  dt = DATE '2024-02-29' AS leap,
  CAST(dt AS TIMESTAMP(3)) < ts AS date_before,
  ts > '2024-01-01 00:00:00' AS with_text,
  dt BETWEEN DATE '2024-01-01' AND DATE '2024-08-15' AS in_range
FROM moments;
