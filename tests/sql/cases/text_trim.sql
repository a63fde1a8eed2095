SELECT
  id,
  TRIM(word) AS both_ends,
  LTRIM(word) AS left_end,
  RTRIM(word) AS right_end,
  TRIM(LEADING 'a' FROM word) AS leading_a,
  TRIM(TRAILING 'a' FROM word) AS trailing_a,
  TRIM(BOTH 'ab' FROM word) AS both_ab,
  LTRIM(word, 'ab') AS left_ab,
  RTRIM(word, 'an') AS right_an
FROM words;
