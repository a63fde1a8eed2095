SELECT
  id,
  CASE WHEN i > 5 THEN 'big' WHEN i > 0 THEN 'low' ELSE 'nil' END AS size,
  CASE WHEN i < 0 THEN -i END AS no_else,
  CASE WHEN i > 0 THEN i ELSE price END AS to_decimal,
  CASE WHEN i > 0 THEN i ELSE d END AS to_double,
  CASE WHEN i <> 0 THEN j / i ELSE 0 END AS guarded
FROM numbers;
