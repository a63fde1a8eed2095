SELECT
  id,
  p IS NULL AS is_null,
  p IS NOT NULL AS not_null,
  p IS TRUE AS is_true,
  p IS NOT TRUE AS not_true,
  p IS FALSE AS is_false,
  p IS NOT FALSE AS not_false,
  p IS UNKNOWN AS is_unknown,
  p IS NOT UNKNOWN AS not_unknown,
  p IS DISTINCT FROM q AS differs,
  p IS NOT DISTINCT FROM q AS same
FROM truths;
