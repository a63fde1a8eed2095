SELECT
  id,
  UNIX_TIMESTAMP(DATE_FORMAT(ts, 'yyyy-MM-dd HH:mm:ss')) AS epoch_seconds,
  UNIX_TIMESTAMP(CAST(dt AS STRING), 'yyyy-MM-dd') AS with_format,
  UNIX_TIMESTAMP('2024-03-10 14:00 +0200', 'yyyy-MM-dd HH:mm Z') AS with_zone
FROM moments;
