SELECT * FROM moments;
