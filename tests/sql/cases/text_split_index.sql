SELECT
  id,
  SPLIT_INDEX(word, ',', 0) AS field_0,
  SPLIT_INDEX(word, ',', 2) AS field_2,
  SPLIT_INDEX(word, ',', 4) AS field_4,
  SPLIT_INDEX(word, part, 1) AS by_part,
  SPLIT_INDEX(word, 'a', n) AS field_n
FROM words;
