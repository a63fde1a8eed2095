SELECT
  id,
  CAST(ts AS STRING) AS ts_text,
  CAST(ltz AS STRING) AS ltz_text,
  CAST(dt AS STRING) AS date_text,
  CAST(ts AS DATE) AS ts_date,
  CAST(ltz AS DATE) AS ltz_date,
  CAST(dt AS TIMESTAMP(3)) AS date_ts,
  CAST(ts AS TIMESTAMP_LTZ(3)) AS ts_ltz,
  CAST(ltz AS TIMESTAMP(3)) AS ltz_ts,
  CAST(ts AS TIMESTAMP(0)) AS whole_seconds
FROM moments;
