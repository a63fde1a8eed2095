SELECT
  id,
  stamp,
  TO_TIMESTAMP(stamp) AS usual,
  TO_TIMESTAMP(stamp, 'yyyy-MM-dd''T''HH:mm:ssXXX') AS with_offset,
  TO_TIMESTAMP(stamp, 'dd/MM/yy[ HH:mm]') AS short_year,
  TO_TIMESTAMP(stamp, 'dd/MM/yyyy') AS long_year,
  TO_TIMESTAMP(stamp, 'yyyyMMddHHmmssSSS') AS abutting,
  TO_TIMESTAMP(stamp, 'MMM d, yyyy h:mm a') AS in_words,
  NULLIF(GREATEST(UNIX_TIMESTAMP(stamp, 'yyyy-MM-dd''T''HH:mm:ssXXX'), -1), -1) AS zoned_seconds,
  NULLIF(GREATEST(UNIX_TIMESTAMP(stamp, 'yyyy-MM-dd HH:mm:ss'), -1), -1) AS leading_seconds,
  NULLIF(GREATEST(UNIX_TIMESTAMP(stamp, 'EEE, dd MMM yyyy HH:mm:ss z'), -1), -1) AS mailed_seconds,
  CONVERT_TZ(stamp, 'Europe/Berlin', 'GMT+08:00') AS converted,
  CONVERT_TZ(stamp, 'PST', 'JST') AS abbreviated,
  DATE_FORMAT(TO_TIMESTAMP(stamp), 'yyyy[-MM] h ''o''''clock''') AS written,
  FROM_UNIXTIME(id, 'u ss XXX Z z') AS zone_written
FROM stamps;
