SELECT
  id,
  sender.name AS name,
  p.sender.address.city AS city,
  sender.address.zip + 1 AS next_zip,
  sender.address AS address,
  sender IS NULL AS no_sender
FROM parcels AS p;
