SELECT
  id,
  CAST(price AS DECIMAL(38, 10)) * CAST(rate AS DECIMAL(38, 10)) AS times,
  CAST(price AS DECIMAL(38, 10)) / rate AS quotient,
  CAST(price AS DECIMAL(38, 10)) + rate AS plus,
  price / rate / rate AS twice_divided
FROM numbers;
