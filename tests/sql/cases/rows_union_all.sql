SELECT customer, amount FROM orders
UNION ALL
SELECT customer, paid FROM payments
UNION ALL
SELECT 'nobody', big FROM numbers WHERE id < 3;
