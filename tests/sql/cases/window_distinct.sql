SELECT DISTINCT window_start, window_end, sensor
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '10' SECOND));
