SELECT
  id,
  CAST(d AS INT) AS double_int,
  CAST(f AS BIGINT) AS float_big,
  CAST(price AS INT) AS decimal_int,
  CAST(rate AS SMALLINT) AS decimal_small,
  CAST(j AS TINYINT) AS int_tiny,
  CAST(big AS DOUBLE) AS big_double,
  CAST(d AS FLOAT) AS double_float,
  CAST(f AS DOUBLE) AS float_double,
  CAST(price AS DOUBLE) AS decimal_double,
  CAST(d AS DECIMAL(8, 2)) AS double_decimal,
  CAST(i AS DECIMAL(8, 2)) AS int_decimal,
  CAST(rate AS DECIMAL(6, 1)) AS fewer_places,
  CAST(price AS DECIMAL) AS no_places
FROM numbers;
