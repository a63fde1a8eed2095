SELECT
  id,
  ROUND(d) AS double_0,
  ROUND(d, 2) AS double_2,
  ROUND(d, -1) AS double_tens,
  ROUND(f, 1) AS float_1,
  ROUND(price) AS decimal_0,
  ROUND(price, 1) AS decimal_1,
  ROUND(price, 4) AS decimal_4,
  ROUND(price, -1) AS decimal_tens,
  ROUND(i, 1) AS int_1,
  ROUND(i, -1) AS int_tens,
  ROUND(big, -2) AS big_hundreds
FROM numbers;
