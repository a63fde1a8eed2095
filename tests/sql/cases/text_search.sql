SELECT
  id,
  POSITION(part IN word) AS found_at,
  LOCATE(part, word) AS located,
  LOCATE(part, word, 3) AS from_three,
  LOCATE('a', word, n) AS from_n,
  INSTR(word, part) AS instr_at,
  STARTSWITH(word, part) AS starts,
  ENDSWITH(word, part) AS ends
FROM words;
