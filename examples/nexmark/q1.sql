-- Every bid, with its price turned from dollars into euros.

CREATE TABLE bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time BIGINT,
  extra STRING,
  ts AS TO_TIMESTAMP_LTZ(date_time, 3),
  WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'events/bid.jsonl', 'format' = 'json');

SELECT auction, bidder, 0.908 * price AS price, ts, extra FROM bid;
