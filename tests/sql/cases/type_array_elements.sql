SELECT
  id,
  tags[1] AS first_tag,
  tags[3] AS third_tag,
  tags[id] AS by_id,
  tags[id - 2] AS by_lower_id,
  CARDINALITY(tags) AS tag_count,
  items[1].sku AS sku,
  items[2].amount AS amount
FROM parcels;
