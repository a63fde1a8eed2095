SELECT o.id, o.ts
FROM orders AS o
LEFT JOIN payments AS p ON o.customer = p.customer AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND
WHERE p.id IS NULL;
