SELECT
  id,
  SUBSTRING(word FROM 2 FOR 3) AS standard,
  SUBSTRING(word FROM n) AS from_n,
  SUBSTRING(word, n, 2) AS two_from_n,
  SUBSTRING(word, 0, 2) AS from_zero,
  SUBSTRING(word, 2, n) AS n_long,
  SUBSTR(word, -3) AS last_three,
  SUBSTR(word, 3, 100) AS past_the_end,
  LEFT(word, n) AS left_n,
  RIGHT(word, n) AS right_n
FROM words;
