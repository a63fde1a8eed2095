CREATE TABLE prompt (id INT, k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH (
  'connector' = 'filesystem', 'path' = 'data/stragglers.csv', 'format' = 'csv'
);

SELECT window_start, COUNT(*) AS n, SUM(id) AS ids
FROM TABLE(TUMBLE(TABLE prompt, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
