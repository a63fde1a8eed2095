SELECT
  id,
  REGEXP(word, 'an+a') AS anywhere,
  REGEXP(word, '^[a-z]+$') AS anchored,
  REGEXP_EXTRACT(word, '([a-z]+) ([a-z]+)', 2) AS group_2,
  REGEXP_EXTRACT(word, '[0-9]+') AS whole_match,
  REGEXP_EXTRACT(word, '(x)?a', 1) AS unmatched_group,
  REGEXP_REPLACE(word, '[aeiou]', '#') AS vowels,
  REGEXP_REPLACE(word, '\s+', '') AS no_space,
  REGEXP_REPLACE(word, '(a)(n)', '$2$1') AS dollars
FROM words;
