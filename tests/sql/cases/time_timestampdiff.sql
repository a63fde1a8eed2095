SELECT
  id,
  TIMESTAMPDIFF(SECOND, ts, other) AS in_seconds,
  TIMESTAMPDIFF(MINUTE, ts, other) AS in_minutes,
  TIMESTAMPDIFF(HOUR, ts, other) AS in_hours,
  TIMESTAMPDIFF(DAY, ts, other) AS in_days,
  TIMESTAMPDIFF(WEEK, ts, other) AS in_weeks,
  TIMESTAMPDIFF(DAY, dt, DATE '2024-03-01') AS between_dates
FROM moments;
