CREATE TABLE broken (id INT, n INT, label STRING) WITH (
  'connector' = 'filesystem', 'path' = 'data/broken.jsonl', 'format' = 'json',
  'json.ignore-parse-errors' = 'true'
);

SELECT * FROM broken;
