CREATE FUNCTION band AS 'band.wasm' LANGUAGE WASM;

SELECT window_start, band(reading) AS b, COUNT(*) AS n
FROM TABLE(TUMBLE(TABLE readings, DESCRIPTOR(ts), INTERVAL '30' SECOND))
GROUP BY window_start, window_end, band(reading);
