// JSON in which large integers keep their digits, and `null` never stands for something else.

import { asText, refuseHollow, write } from "./payload.js";

/** @import { Payload } from "./host.js" */

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/**
 * An integer that a number cannot hold exactly becomes a `bigint`.
 * @param {Payload} payload
 * @returns {any}
 */
export function parseExact(payload) {
  const text = asText(payload);
  const rounded = JSON.parse(text);
  if (!/\d{16}/.test(text)) return rounded;
  // Node 20 does not show a reviver the source, so those integers are read again as text.
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
  return withDigits(rounded, JSON.parse(quoted));
}

/**
 * @param {any} rounded
 * @param {any} quoted
 * @returns {unknown}
 */
function withDigits(rounded, quoted) {
  if (typeof rounded === "number" && typeof quoted === "string") return BigInt(quoted);
  if (typeof rounded === "object" && rounded !== null) {
    for (const name of Object.keys(rounded))
      rounded[name] = withDigits(rounded[name], quoted[name]);
  }
  return rounded;
}

/**
 * @param {any} given
 * @returns {string}
 */
export function writeExact(given) {
  if (typeof given === "bigint") return `${given}`;
  if ((typeof given === "number" || given instanceof Date) && !Number.isFinite(Number(given))) {
    throw new TypeError(`${given} cannot be written as JSON`);
  }
  const value = typeof given?.toJSON === "function" ? given.toJSON() : given;
  if (typeof value !== "object" || value === null) {
    return value === given ? write(value) : writeExact(value);
  }
  refuseHollow("", value);
  if (Symbol.iterator in value) return `[${Array.from(value, (item) => writeExact(item ?? null))}]`;
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${write(name)}:${writeExact(member)}`)}}`;
}
