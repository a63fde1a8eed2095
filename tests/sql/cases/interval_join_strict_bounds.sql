SELECT o.id AS order_id, p.id AS payment_id
FROM orders AS o
JOIN payments AS p ON o.customer = p.customer
  AND p.ts > o.ts
  AND p.ts < o.ts + INTERVAL '10' SECOND;
