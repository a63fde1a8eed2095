SELECT
  id,
  TO_TIMESTAMP_LTZ(millis, 3) AS from_millis,
  TO_TIMESTAMP_LTZ(millis / 1000, 0) AS from_seconds,
  FROM_UNIXTIME(millis / 1000) AS as_text,
  FROM_UNIXTIME(millis / 1000, 'dd.MM.yyyy HH:mm') AS with_format
FROM moments;
