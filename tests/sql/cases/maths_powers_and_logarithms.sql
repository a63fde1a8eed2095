-- Rounded, as maths libraries differ in the last digit.
SELECT
  id,
  POWER(j, 2) AS square,
  POWER(2, j) AS of_two,
  SQRT(d) AS root,
  ROUND(POWER(d, 1.5), 9) AS fractional,
  ROUND(EXP(j), 9) AS exponential,
  ROUND(LN(d), 9) AS ln_d,
  ROUND(LOG10(d), 9) AS log10_d,
  ROUND(LOG2(d), 9) AS log2_d
FROM numbers
WHERE d > 0 OR d IS NULL;
