SELECT id, window_start, window_end, window_time
FROM TABLE(HOP(TABLE stragglers, DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))
WHERE k = 'b';
