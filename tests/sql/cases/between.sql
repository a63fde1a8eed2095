SELECT
  id,
  i BETWEEN -7 AND 3 AS inside,
  i NOT BETWEEN -7 AND 3 AS outside,
  i BETWEEN 3 AND -7 AS reversed,
  i BETWEEN j AND 5 AS null_low,
  0 NOT BETWEEN i AND j AS null_bound,
  price BETWEEN 0 AND 2.5 AS decimals
FROM numbers;
