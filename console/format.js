// Numbers and times as people read them. All times are UTC.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365.25 * DAY;

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} value */
export const count = (value) => WHOLE.format(value);

/** At most five characters or so. @param {number} value */
export const short = (value) => (value < 10_000 ? WHOLE : COMPACT).format(value);

/** A number of any size, with three digits or all of its whole ones. @param {number} value */
export const precise = (value) => (Math.abs(value) < 100 ? COMPACT : WHOLE).format(value);

/** @param {number} value */
const rough = (value) => (value < 10 ? ROUGH : WHOLE).format(value);

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} perSecond */
export function rate(perSecond) {
  return `${perSecond < 10 ? rough(Math.round(perSecond * 100) / 100) : short(perSecond)}/s`;
}

/** @param {number} share From 0 to 1. */
export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${rough(share * 100)}%`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(value, 1)) / 10);
  return `${rough(value / 1024 ** power)} ${units[power]}`;
}

/** @param {number} millis */
export function duration(millis) {
  const length = Math.abs(millis);
  if (length < SECOND) return `${count(length)} ms`;
  if (length < 2 * MINUTE) return `${rough(length / SECOND)} s`;
  if (length < 2 * HOUR) return `${rough(length / MINUTE)} min`;
  if (length < 2 * DAY) return `${rough(length / HOUR)} h`;
  return length < 2 * YEAR ? `${rough(length / DAY)} days` : `${rough(length / YEAR)} years`;
}

/** A watermark's distance from the clock. @param {number} watermark @param {number} now */
export function lag(watermark, now) {
  return `${duration(now - watermark)} ${watermark > now ? "ahead" : "behind"}`;
}

/** @param {number} time @param {number} now */
export const ago = (time, now) =>
  now - time < SECOND ? "just now" : `${duration(now - time)} ago`;

/**
 * Part of `2025-06-01 09:00:40.000`. A time outside the years 0 to 9999 stays in milliseconds.
 * @param {number} time @param {number} [start] @param {number} [end]
 */
export function exact(time, start, end) {
  const text = new Date(time).toJSON();
  if (text?.length !== 24) return `${time.toExponential(2)} ms`;
  return text.replace("T", " ").slice(0, -1).slice(start, end);
}

/** @param {number} time */
export const date = (time) => exact(time, 0, 10);

/** To the second, and without the date if that is `today`'s. @param {number} time @param {number} [today] */
export function moment(time, today) {
  return exact(time, today !== undefined && date(time) === date(today) ? 11 : 0, 19);
}

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
