SELECT id, k, window_start, window_end
FROM TABLE(SESSION(TABLE stragglers PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND));
