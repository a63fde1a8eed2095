SELECT o.id AS order_id, p.id AS payment_id
FROM orders o, payments p
WHERE o.customer = p.customer AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND;
