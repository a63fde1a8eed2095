SELECT
  id,
  word = 'banana' AS eq,
  word = 'BANANA' AS other_case,
  word = 'banana ' AS padded,
  word <> '' AS ne,
  word < part AS lt,
  word >= 'a' AS ge,
  word > 'z' AS past_ascii
FROM words;
