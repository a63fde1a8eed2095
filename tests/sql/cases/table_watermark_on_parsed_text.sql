CREATE TABLE ticks (
  id INT, stamp STRING, ts AS TO_TIMESTAMP(stamp, 'dd/MM/yyyy HH:mm:ss'),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (
  'connector' = 'filesystem', 'path' = 'data/ticks.jsonl', 'format' = 'json'
);

SELECT window_start, window_end, COUNT(*) AS n, MAX(id) AS last_id
FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
