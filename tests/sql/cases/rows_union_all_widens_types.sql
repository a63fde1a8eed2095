SELECT id, i AS x, price AS y FROM numbers WHERE id < 4
UNION ALL
SELECT id, price, rate FROM numbers WHERE id > 7;
