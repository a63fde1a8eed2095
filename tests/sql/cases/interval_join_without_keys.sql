SELECT o.id AS order_id, p.id AS payment_id
FROM orders AS o
JOIN payments AS p ON p.ts BETWEEN o.ts AND o.ts + INTERVAL '2' SECOND;
