SELECT
  id,
  i IN (7, 0, -9) AS listed,
  i NOT IN (7, 0, -9) AS unlisted,
  i IN (7, NULL) AS with_null,
  i NOT IN (7, NULL) AS not_with_null,
  3 IN (i, j) AS of_columns,
  3 NOT IN (i, j) AS not_of_columns,
  price IN (2.5, 100) AS decimals
FROM numbers;
