SELECT
  id,
  word || '/' || part AS piped,
  CONCAT(word, '/', part) AS joined,
  CONCAT_WS('-', word, part, 'end') AS separated,
  CONCAT_WS(part, 'x', word, 'y') AS by_part
FROM words;
