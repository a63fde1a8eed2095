CREATE FUNCTION band AS 'band.wasm' LANGUAGE WASM;

SELECT id, reading FROM readings WHERE band(reading) <> 'low' AND sensor IS NOT NULL;
