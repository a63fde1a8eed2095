SELECT * FROM numbers;
