CREATE TABLE mistyped (id INT, n INT, ts TIMESTAMP(3)) WITH (
  'connector' = 'filesystem', 'path' = 'data/mistyped.jsonl', 'format' = 'json',
  'json.ignore-parse-errors' = 'true'
);

SELECT * FROM mistyped;
