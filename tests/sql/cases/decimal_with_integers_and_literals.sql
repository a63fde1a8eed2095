SELECT
  id,
  price + i AS plus_int,
  price * j AS times_int,
  price / j AS by_int,
  i / rate AS int_by,
  price / 3 AS third,
  0.908 * big AS converted,
  i / 2.0 AS half,
  i + 0.50 AS plus_literal,
  1.0 / 3 AS constant,
  0.1 + 0.2 AS exact
FROM numbers;
