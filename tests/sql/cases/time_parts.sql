SELECT
  id,
  YEAR(ts) AS ts_year,
  QUARTER(ts) AS ts_quarter,
  MONTH(ts) AS ts_month,
  WEEK(ts) AS ts_week,
  DAYOFYEAR(ts) AS ts_dayofyear,
  DAYOFMONTH(ts) AS ts_dayofmonth,
  DAYOFWEEK(ts) AS ts_dayofweek,
  HOUR(ts) AS ts_hour,
  MINUTE(ts) AS ts_minute,
  SECOND(ts) AS ts_second,
  YEAR(dt) AS date_year,
  DAYOFWEEK(dt) AS date_dayofweek
FROM moments;
