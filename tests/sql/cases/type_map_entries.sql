SELECT
  id,
  sizes['h'] AS h,
  sizes['größe'] AS non_ascii,
  sizes['none'] AS absent,
  sizes['h'] * sizes['w'] AS area,
  CARDINALITY(sizes) AS entries
FROM parcels;
