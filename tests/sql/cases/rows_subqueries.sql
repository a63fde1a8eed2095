SELECT t.id, t.total + 1 AS more
FROM (SELECT id, a + j AS total FROM (SELECT id, ABS(i) AS a, j FROM numbers) WHERE a > 0) AS t
WHERE t.total < 100;
