CREATE TABLE seen (id INT, seen_at AS PROCTIME(), i INT) WITH (
  'connector' = 'filesystem', 'path' = 'data/numbers.jsonl', 'format' = 'json'
);

SELECT id, i, seen_at IS NOT NULL AS known, YEAR(seen_at) > 2000 AS recent FROM seen;
