SELECT
  id,
  i + j AS plus,
  i - j AS difference,
  i * j AS times,
  i / j AS quotient,
  i % j AS remainder,
  -i AS negated,
  big / j AS big_quotient,
  big + i AS big_plus,
  tiny * tiny AS tiny_square,
  small / 7 AS small_quotient,
  1 + i * 2 - j / 2 AS precedence,
  (1 + i) * -(2 - j) AS brackets
FROM numbers;
