SELECT
  id,
  i = j AS eq,
  i <> j AS ne,
  i < j AS lt,
  i <= j AS le,
  i > j AS gt,
  i >= j AS ge,
  i = big AS int_big,
  price = 2.5 AS decimal_literal,
  d = 0.1 AS double_literal,
  price < rate AS decimals,
  price > d AS decimal_double
FROM numbers;
