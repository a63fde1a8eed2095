SELECT
  id,
  ts + INTERVAL '90' SECOND AS seconds_on,
  ts - INTERVAL '0.25' SECOND AS a_quarter_back,
  ts - INTERVAL '5' MINUTE AS minutes_back,
  INTERVAL '36' HOUR + ts AS hours_on,
  ltz + INTERVAL '1' DAY AS next_day,
  ts + INTERVAL '1 02:03:04' DAY TO SECOND AS compound,
  ts + INTERVAL '-1' HOUR AS negative,
  ts + n * INTERVAL '1' MINUTE AS multiplied,
  dt + INTERVAL '2' DAY AS date_on
FROM moments;
