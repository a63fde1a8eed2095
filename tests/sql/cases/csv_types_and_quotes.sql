CREATE TABLE cargo (
  id INT, name STRING, dry BOOLEAN, amount BIGINT, weight DOUBLE, price DECIMAL(6, 2), due DATE,
  ts TIMESTAMP(3)
) WITH (
  'connector' = 'filesystem', 'path' = 'data/cargo.csv', 'format' = 'csv'
);

SELECT * FROM cargo;
