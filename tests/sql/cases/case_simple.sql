SELECT
  id,
  CASE i WHEN 7 THEN 'seven' WHEN 0 THEN 'zero' ELSE 'other number' END AS name,
  CASE i WHEN j THEN 1 WHEN 7 THEN 2 END AS by_column,
  CASE j WHEN 2, 3 THEN 'few' ELSE NULL END AS several
FROM numbers;
