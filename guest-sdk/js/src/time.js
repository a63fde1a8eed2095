// The host counts milliseconds in 64 bits. Here, times beyond a `Date`'s range become its two ends.

export const LAST_DATE = 8.64e15;
export const LAST_MILLIS = 2 ** 63;
export const END_OF_TIME = new Date(LAST_DATE);

/**
 * @param {unknown} time
 * @returns {number}
 */
export function toMillis(time) {
  const millis = typeof time === "number" ? Math.floor(time) : numberOf(time);
  if (millis < LAST_DATE && millis > -LAST_DATE) return millis;
  if (Number.isNaN(millis)) {
    const shown = typeof time === "string" ? JSON.stringify(time) : String(time);
    throw new TypeError(`${shown} is not a time: use a Date, epoch milliseconds or RFC 3339 text`);
  }
  return millis > 0 ? LAST_MILLIS : -LAST_MILLIS;
}

/**
 * @param {unknown} time
 * @returns {number}
 */
function numberOf(time) {
  if (time instanceof Date || typeof time === "bigint") return Number(time);
  // `Date.parse` makes something of nearly any text, and reads one with no offset as local time.
  const parts = typeof time === "string" && /^(\d{4}-\d\d-\d\d)[T ]([\d:.]+)(.*)$/i.exec(time);
  if (!parts || !new Date(parts[1]).toJSON()?.startsWith(parts[1])) return NaN;
  return Date.parse(`${parts[1]}T${parts[2]}${parts[3].toUpperCase() || "Z"}`);
}

/**
 * @param {number} millis
 * @returns {Date}
 */
export function toDate(millis) {
  return new Date(millis > LAST_DATE ? LAST_DATE : millis < -LAST_DATE ? -LAST_DATE : millis);
}

/**
 * @param {number | null} millis
 * @returns {Date | null}
 */
export function toOptionalDate(millis) {
  return millis === null ? null : toDate(millis);
}

/**
 * @param {number} millis
 * @returns {bigint}
 */
export function toBigInt(millis) {
  return millis === LAST_MILLIS ? 2n ** 63n - 1n : BigInt(millis);
}
