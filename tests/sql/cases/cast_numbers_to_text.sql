SELECT
  id,
  CAST(tiny AS STRING) AS tiny,
  CAST(big AS VARCHAR) AS big,
  CAST(f AS STRING) AS f,
  CAST(d AS STRING) AS d,
  CAST(d * 1e6 AS STRING) AS millions,
  CAST(d / 1e3 AS STRING) AS thousandths,
  CAST(price AS STRING) AS price,
  CAST(rate AS VARCHAR(20)) AS rate
FROM numbers;
