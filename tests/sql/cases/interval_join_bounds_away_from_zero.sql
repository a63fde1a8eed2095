SELECT o.id AS order_id, p.id AS payment_id
FROM orders AS o
JOIN payments AS p ON o.customer = p.customer
  AND p.ts BETWEEN o.ts + INTERVAL '5' SECOND AND o.ts + INTERVAL '20' SECOND;
