SELECT id, -i AS i, i AS j FROM numbers WHERE i > 0;
