SELECT
  id,
  FLOOR(i) AS floor_int,
  FLOOR(d) AS floor_double,
  FLOOR(f) AS floor_float,
  FLOOR(price) AS floor_decimal,
  CEIL(i) AS ceil_int,
  CEIL(d) AS ceil_double,
  CEILING(rate) AS ceil_decimal
FROM numbers;
