SELECT
  id,
  EXTRACT(YEAR FROM ts) AS ts_year,
  EXTRACT(QUARTER FROM ts) AS ts_quarter,
  EXTRACT(MONTH FROM ts) AS ts_month,
  EXTRACT(WEEK FROM ts) AS ts_week,
  EXTRACT(DAY FROM ts) AS ts_day,
  EXTRACT(DOY FROM ts) AS ts_doy,
  EXTRACT(DOW FROM ts) AS ts_dow,
  EXTRACT(HOUR FROM ts) AS ts_hour,
  EXTRACT(MINUTE FROM ts) AS ts_minute,
  EXTRACT(SECOND FROM ts) AS ts_second,
  EXTRACT(MILLISECOND FROM ts) AS ts_millisecond,
  EXTRACT(EPOCH FROM ts) AS ts_epoch,
  EXTRACT(HOUR FROM ltz) AS ltz_hour,
  EXTRACT(DAY FROM dt) AS date_day
FROM moments;
