SELECT o.id AS order_id, p.id AS payment_id
FROM orders AS o
INNER JOIN payments AS p ON o.customer = p.customer
  AND o.ts >= p.ts - INTERVAL '4' SECOND
  AND o.ts - INTERVAL '4' SECOND <= p.ts;
