CREATE VIEW named AS SELECT sensor, ts AS taken, level FROM readings WHERE sensor IS NOT NULL;
CREATE TEMPORARY VIEW raised AS SELECT sensor, taken, level + 10 AS level FROM named;

SELECT sensor, window_end, SUM(level) AS total
FROM TABLE(TUMBLE(TABLE raised, DESCRIPTOR(taken), INTERVAL '30' SECOND))
GROUP BY sensor, window_start, window_end;
