SELECT
  id,
  spelling,
  TRY_CAST(spelling AS TINYINT) AS tiny,
  TRY_CAST(spelling AS SMALLINT) AS small,
  TRY_CAST(spelling AS INT) AS i,
  TRY_CAST(spelling AS BIGINT) AS big,
  TRY_CAST(spelling AS DOUBLE) AS d,
  TRY_CAST(spelling AS DECIMAL(6, 2)) AS exact
FROM spellings
WHERE kind IN ('whole', 'fraction', 'number');
