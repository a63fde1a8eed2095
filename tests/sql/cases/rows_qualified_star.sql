SELECT o.*, o.amount * 2 AS doubled FROM orders AS o WHERE o.shop = 1;
