SELECT
  id,
  price + rate AS plus,
  price - rate AS difference,
  price * rate AS times,
  price / rate AS quotient,
  price % rate AS remainder,
  -price AS negated
FROM numbers;
