SELECT
  id,
  spelling,
  CAST(spelling AS TINYINT) AS tiny,
  CAST(spelling AS INT) AS i,
  CAST(spelling AS BIGINT) AS big,
  CAST(spelling AS FLOAT) AS f,
  CAST(spelling AS DOUBLE) AS d,
  CAST(spelling AS DECIMAL(6, 2)) AS exact
FROM spellings
WHERE kind IN ('whole', 'fraction');
