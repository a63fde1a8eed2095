WITH known AS (SELECT id, level FROM readings WHERE level IS NOT NULL),
  high (n, height) AS (SELECT id, level FROM known WHERE level > 7)
SELECT n, height FROM high
UNION ALL
SELECT id, level FROM known WHERE level < 0;
