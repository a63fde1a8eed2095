SELECT
  id,
  DATE_FORMAT(ts, 'yyyy-MM-dd HH:mm:ss.SSS') AS everything,
  DATE_FORMAT(ts, 'd/M/yy H:m:s') AS unpadded,
  DATE_FORMAT(ts, 'hh:mm a') AS twelve_hours,
  DATE_FORMAT(ts, 'EEE, dd MMM yyyy') AS short_names,
  DATE_FORMAT(ts, 'EEEE MMMM D') AS long_names,
  DATE_FORMAT(ltz, 'yyyyMMdd''T''HHmm') AS quoted
FROM moments;
