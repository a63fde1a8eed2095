-- Without row 5, where Flink takes 89 seconds back for a whole month.
SELECT
  id,
  TIMESTAMPDIFF(MONTH, ts, other) AS in_months,
  TIMESTAMPDIFF(QUARTER, ts, other) AS in_quarters,
  TIMESTAMPDIFF(YEAR, ts, other) AS in_years
FROM moments
WHERE id <> 5;
