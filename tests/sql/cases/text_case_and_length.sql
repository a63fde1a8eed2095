SELECT
  id,
  UPPER(word) AS up,
  LOWER(word) AS down,
  INITCAP(word) AS capitals,
  CHAR_LENGTH(word) AS letters,
  CHARACTER_LENGTH(part) AS part_letters,
  REVERSE(word) AS backwards
FROM words;
