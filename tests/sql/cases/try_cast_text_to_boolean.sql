SELECT
  id,
  spelling,
  TRY_CAST(spelling AS BOOLEAN) AS truth
FROM spellings
WHERE kind IN ('truth', 'whole');
