SELECT
  id,
  TIMESTAMPADD(SECOND, n, ts) AS seconds_on,
  TIMESTAMPADD(MINUTE, n, ts) AS minutes_on,
  TIMESTAMPADD(HOUR, n, ts) AS hours_on,
  TIMESTAMPADD(DAY, n, ts) AS days_on,
  TIMESTAMPADD(WEEK, n, ts) AS weeks_on,
  TIMESTAMPADD(MONTH, n, ts) AS months_on,
  TIMESTAMPADD(QUARTER, n, ts) AS quarters_on,
  TIMESTAMPADD(YEAR, n, ts) AS years_on,
  TIMESTAMPADD(DAY, n, dt) AS date_on
FROM moments;
