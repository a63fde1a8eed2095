CREATE TABLE loose (
  id INT, n INT, d DOUBLE, price DECIMAL(6, 2), flag BOOLEAN, label STRING
) WITH (
  'connector' = 'filesystem', 'path' = 'data/loose.jsonl', 'format' = 'json'
);

SELECT * FROM loose;
