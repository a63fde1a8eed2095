SELECT
  id,
  TRUNCATE(d) AS double_0,
  TRUNCATE(d, 2) AS double_2,
  TRUNCATE(price) AS decimal_0,
  TRUNCATE(price, 1) AS decimal_1,
  TRUNCATE(rate, -1) AS decimal_tens,
  TRUNCATE(i, -1) AS int_tens
FROM numbers;
