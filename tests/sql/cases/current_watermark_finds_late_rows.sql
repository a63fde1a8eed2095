SELECT id, ts FROM stragglers WHERE ts <= CURRENT_WATERMARK(ts);
