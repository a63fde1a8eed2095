SELECT
  id,
  spelling,
  CAST(spelling AS DATE) AS dt,
  CAST(spelling AS TIMESTAMP(3)) AS ts,
  CAST(spelling AS TIMESTAMP_LTZ(3)) AS ltz
FROM spellings
WHERE kind = 'time';
