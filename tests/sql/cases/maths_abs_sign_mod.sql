SELECT
  id,
  ABS(i) AS abs_int,
  ABS(d) AS abs_double,
  ABS(price) AS abs_decimal,
  SIGN(i) AS sign_int,
  SIGN(d) AS sign_double,
  SIGN(price) AS sign_decimal,
  MOD(i, j) AS mod_int,
  MOD(big, 7) AS mod_big,
  MOD(price, 2) AS mod_decimal
FROM numbers;
