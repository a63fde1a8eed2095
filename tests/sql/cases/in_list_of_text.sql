SELECT id, word FROM words WHERE word IN ('aaa', 'banana', '港の灯台', '') AND part NOT IN ('an', 'x');
