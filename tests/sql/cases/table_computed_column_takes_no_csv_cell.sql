CREATE TABLE pages (
  id INT, negated AS -id, visitor STRING, page STRING, ts TIMESTAMP(3)
) WITH (
  'connector' = 'filesystem', 'path' = 'data/visits.csv', 'format' = 'csv'
);

SELECT * FROM pages;
