SELECT
  id,
  ts + INTERVAL '1' MONTH AS next_month,
  ts - INTERVAL '10' MONTH AS months_back,
  ts + INTERVAL '1' YEAR AS next_year,
  ts + INTERVAL '1-2' YEAR TO MONTH AS compound,
  dt + INTERVAL '1' MONTH AS date_on
FROM moments;
