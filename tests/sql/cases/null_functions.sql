SELECT
  id,
  COALESCE(i, j, -1) AS first_known,
  COALESCE(small, big) AS widened,
  COALESCE(price, rate) AS decimals,
  NULLIF(i, 7) AS not_seven,
  NULLIF(i, j) AS not_j,
  IFNULL(i, 0) AS or_zero,
  IFNULL(price, 0) AS or_zero_price,
  IF(i > 0, 'up', 'no') AS direction,
  IF(i > j, i, j) AS larger
FROM numbers;
