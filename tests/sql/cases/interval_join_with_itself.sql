SELECT a.id AS earlier, b.id AS later
FROM orders AS a
JOIN orders AS b ON a.customer = b.customer AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL '15' SECOND;
