SELECT
  id,
  REPLACE(word, part, '<>') AS replaced,
  REPLACE(word, 'a', '') AS removed,
  LPAD(word, 8, '*-') AS left_8,
  RPAD(word, 8, '*-') AS right_8,
  LPAD(word, n, '.') AS left_n,
  RPAD(word, n, part) AS right_n,
  LPAD(word, 8, '') AS empty_pad,
  REPEAT(part, n) AS repeated
FROM words;
