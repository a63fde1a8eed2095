SELECT o.id AS order_id, p.id AS payment_id, o.customer, o.amount - p.paid AS owed
FROM orders AS o
JOIN payments AS p ON o.customer = p.customer
  AND p.ts BETWEEN o.ts AND o.ts + INTERVAL '10' SECOND;
