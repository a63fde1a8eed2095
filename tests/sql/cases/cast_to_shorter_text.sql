SELECT
  id,
  CAST(word AS VARCHAR(3)) AS at_most_three,
  CAST(n AS VARCHAR(2)) AS at_most_two
FROM words;
