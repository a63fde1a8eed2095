SELECT
  1 AS whole, -5000000000 AS big, 1.50 AS exact, 0.001 AS thousandth, 1.5e2 AS approximate,
  'it''s' AS quoted, '' AS nothing, TRUE AS yes, CAST(NULL AS INT) AS absent, id AS `an odd name`
FROM numbers
WHERE id = 1;
