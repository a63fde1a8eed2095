CREATE TABLE lines (
  id INT, twice AS i * 2, i INT, price DECIMAL(10, 2), total AS price * i,
  label AS 'n' || CAST(id AS STRING)
) WITH (
  'connector' = 'filesystem', 'path' = 'data/numbers.jsonl', 'format' = 'json'
);

SELECT * FROM lines;
