SELECT
  id,
  spelling,
  TO_TIMESTAMP(spelling) AS ts,
  TO_TIMESTAMP(spelling, 'yyyy-MM-dd''T''HH:mm:ss') AS with_format
FROM spellings
WHERE kind IN ('time', 'odd time');
