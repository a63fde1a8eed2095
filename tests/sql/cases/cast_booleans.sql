SELECT
  id,
  CAST(i AS BOOLEAN) AS int_boolean,
  CAST(i > 0 AS INT) AS boolean_int,
  CAST(i > 0 AS DOUBLE) AS boolean_double,
  CAST(i > 0 AS STRING) AS boolean_text
FROM numbers;
