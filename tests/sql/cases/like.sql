SELECT
  id,
  word LIKE 'ba%' AS prefix,
  word LIKE '%t' AS suffix,
  word LIKE '%an%a' AS inside,
  word LIKE '____' AS four,
  word LIKE '%' AS anything,
  word LIKE '' AS nothing,
  word NOT LIKE '%a%' AS without_a,
  word LIKE 'BA%' AS other_case,
  word LIKE 'a.a' AS full_stop,
  word LIKE '%!%!_%' ESCAPE '!' AS escaped,
  word LIKE '%' || part || '%' AS computed
FROM words;
