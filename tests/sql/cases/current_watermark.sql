SELECT id, ts, CURRENT_WATERMARK(ts) AS mark FROM stragglers;
