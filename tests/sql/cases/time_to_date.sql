SELECT
  id,
  spelling,
  TO_DATE(spelling) AS dt,
  TO_DATE('29.02.2024', 'dd.MM.yyyy') AS with_format
FROM spellings
WHERE kind = 'time';
