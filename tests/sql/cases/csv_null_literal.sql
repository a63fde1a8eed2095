CREATE TABLE gaps (id INT, name STRING, n INT, d DOUBLE, flag BOOLEAN) WITH (
  'connector' = 'filesystem', 'path' = 'data/gaps.csv', 'format' = 'csv',
  'csv.null-literal' = ''
);

SELECT * FROM gaps;
