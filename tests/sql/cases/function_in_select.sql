CREATE FUNCTION band AS 'band.wasm' LANGUAGE WASM;

SELECT id, band(reading) AS b, UPPER(band(reading * 10)) AS tenfold, band(level) AS of_int
FROM readings;
