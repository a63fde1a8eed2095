SELECT
  id,
  CAST(price AS DECIMAL(4, 2)) AS narrow,
  TRY_CAST(i AS DECIMAL(2, 1)) AS tried
FROM numbers;
