SELECT
  id,
  CHAR_LENGTH(s) AS letters,
  SUBSTRING(s, 5, 3) AS middle,
  RIGHT(s, 3) AS ending,
  REVERSE(s) AS backwards,
  POSITION('🚢' IN s) AS found_at
FROM (SELECT id, word || '🚢' || part AS s FROM words WHERE id IN (4, 9));
