SELECT
  id,
  p AND q AS p_and_q,
  p OR q AS p_or_q,
  NOT p AS not_p,
  NOT p AND q OR p AS precedence,
  p = q AS eq,
  p > q AS gt
FROM truths;
