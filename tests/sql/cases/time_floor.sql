SELECT
  id,
  FLOOR(ts TO YEAR) AS to_year,
  FLOOR(ts TO QUARTER) AS to_quarter,
  FLOOR(ts TO MONTH) AS to_month,
  FLOOR(ts TO WEEK) AS to_week,
  FLOOR(ts TO DAY) AS to_day,
  FLOOR(ts TO HOUR) AS to_hour,
  FLOOR(ts TO MINUTE) AS to_minute,
  FLOOR(ts TO SECOND) AS to_second,
  FLOOR(ltz TO HOUR) AS ltz_to_hour,
  FLOOR(dt TO MONTH) AS date_to_month
FROM moments;
