SELECT
  id,
  GREATEST(i, j, 1) AS greatest_int,
  LEAST(i, j) AS least_int,
  GREATEST(COALESCE(price, 0), COALESCE(rate, 0)) AS greatest_decimal,
  LEAST(d, i) AS least_double,
  GREATEST(CAST(i AS STRING), '5') AS greatest_text
FROM numbers;
