-- How many bids of each bidder arrive in each ten seconds by the clock, so no two runs agree.

CREATE TABLE bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time BIGINT,
  extra STRING,
  seen_at AS PROCTIME()
) WITH ('connector' = 'filesystem', 'path' = 'events/bid.jsonl', 'format' = 'json');

SELECT bidder, COUNT(*) AS bids, window_start, window_end
FROM TABLE(TUMBLE(TABLE bid, DESCRIPTOR(seen_at), INTERVAL '10' SECOND))
GROUP BY bidder, window_start, window_end;
