SELECT
  id,
  CEIL(ts TO YEAR) AS to_year,
  CEIL(ts TO QUARTER) AS to_quarter,
  CEIL(ts TO MONTH) AS to_month,
  CEIL(ts TO DAY) AS to_day,
  CEIL(ts TO HOUR) AS to_hour,
  CEIL(ts TO MINUTE) AS to_minute,
  CEIL(ts TO SECOND) AS to_second,
  CEIL(ltz TO HOUR) AS ltz_to_hour,
  CEIL(dt TO MONTH) AS date_to_month
FROM moments;
