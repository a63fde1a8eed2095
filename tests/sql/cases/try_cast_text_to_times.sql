SELECT
  id,
  spelling,
  TRY_CAST(spelling AS DATE) AS dt,
  TRY_CAST(spelling AS TIMESTAMP(3)) AS ts
FROM spellings
WHERE kind = 'odd time';
