// Round times for an axis, in UTC, from milliseconds to millennia.

import { DAY, HOUR, MINUTE, SECOND, YEAR, count, exact } from "./format.js";

/** @typedef {{ values: number[], label: (value: number) => string }} Ticks */

const STEPS = [
  [1, 2, 5, 10, 20, 50, 100, 200, 500],
  [1, 2, 5, 10, 15, 30].map((each) => each * SECOND),
  [1, 2, 5, 10, 15, 30].map((each) => each * MINUTE),
  [1, 2, 3, 6, 12].map((each) => each * HOUR),
  [1, 2, 7, 14].map((each) => each * DAY),
].flat();

/** The first of 1, 2, 5, 10, 20 and so on that is at least `least`. @param {number} least */
function round(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
}

/** @param {number} low @param {number} high @param {number} step */
function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, index) => (first + index) * step,
  );
}

/** @param {number} low @param {number} high @param {number} most @returns {Ticks} */
export function countTicks(low, high, most) {
  return {
    values: multiples(Math.max(low, 0), high, round((high - low) / most)).map(Math.abs),
    label: count,
  };
}

/** @param {number} low @param {number} high @param {number} most @returns {Ticks} */
export function timeTicks(low, high, most) {
  const least = (high - low) / most;
  const step = STEPS.find((each) => each >= least);
  if (step) {
    const start = step >= DAY ? 0 : high - low > DAY ? 5 : 11;
    const end =
      step >= DAY ? 10 : step >= MINUTE ? 16 : step >= SECOND ? 19 : step >= 100 ? 21 : 23;
    return { values: multiples(low, high, step), label: (time) => exact(time, start, end) };
  }
  const monthOf = (/** @type {number} */ time) =>
    new Date(time).getUTCFullYear() * 12 + new Date(time).getUTCMonth();
  if (Number.isNaN(monthOf(low) + monthOf(high))) {
    return { values: multiples(low, high, round(least)), label: (time) => exact(time, 0, 4) };
  }
  const months =
    [1, 2, 3, 6].find((each) => (each * YEAR) / 12 >= least) ?? 12 * round(least / YEAR);
  const values = multiples(monthOf(low) + 1, monthOf(high), months).map((month) =>
    new Date(0).setUTCFullYear(0, month),
  );
  return { values, label: (time) => exact(time, 0, months < 12 ? 7 : 4) };
}
