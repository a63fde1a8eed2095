CREATE TABLE ticks (
  id INT, millis BIGINT, ts AS TO_TIMESTAMP_LTZ(millis, 3),
  WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (
  'connector' = 'filesystem', 'path' = 'data/ticks.jsonl', 'format' = 'json'
);

SELECT window_start, window_end, COUNT(*) AS n, MAX(id) AS last_id
FROM TABLE(TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '10' SECOND))
GROUP BY window_start, window_end;
