SELECT
  id,
  d + i AS plus,
  d - 0.3 AS minus_decimal,
  d * d AS square,
  d / j AS quotient,
  i / 2e0 AS half,
  -d AS negated,
  f + f AS float_plus,
  f * 3 AS float_times,
  price * d AS decimal_times
FROM numbers;
