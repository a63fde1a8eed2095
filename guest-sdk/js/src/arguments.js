// Fits a SQL call's arguments to a function's parameters.

import { parseExact, writeExact } from "./exact.js";
import { toDate, toMillis } from "./time.js";

/** @import { Parameter } from "../index.js" */
/** @import { Payload } from "./host.js" */

/** @param {unknown} value */
function asDate(value) {
  const isDay = typeof value === "string" && /^\d{4}-\d\d-\d\d$/.test(value);
  try {
    return toDate(toMillis(isDay ? `${value}T00:00:00Z` : value));
  } catch {
    return undefined;
  }
}

/**
 * Each gives `undefined` for a value of another type.
 * @type {Record<Parameter, (value: any) => unknown>}
 */
const CONVERTERS = {
  any: (value) => value,
  array: (value) => (Array.isArray(value) ? value : undefined),
  bigint: (value) =>
    typeof value === "bigint" || Number.isInteger(value) ? BigInt(value) : undefined,
  boolean: (value) => (typeof value === "boolean" ? value : undefined),
  date: asDate,
  number: (value) =>
    typeof value === "number" || typeof value === "bigint" ? Number(value) : undefined,
  object: (value) => (typeof value === "object" && !Array.isArray(value) ? value : undefined),
  string: (value) => (typeof value === "string" ? value : undefined),
};

/**
 * @param {readonly Parameter[] | undefined} parameters
 * @param {number} least A function's `length`, which does not count defaults or a rest parameter.
 * @returns {(array: Payload) => unknown[]}
 */
export function argumentsReader(parameters, least) {
  for (const type of parameters ?? []) {
    if (!Object.hasOwn(CONVERTERS, type)) {
      const known = Object.keys(CONVERTERS).join(", ");
      throw new TypeError(`\`parameters\` has \`${type}\`, which is none of ${known}`);
    }
  }
  const wanted = parameters?.length ?? least;
  return (array) => {
    /** @type {unknown[]} */
    const values = parseExact(array);
    if (values.length < wanted || (parameters && values.length > wanted)) {
      const count = `${wanted} argument${wanted === 1 ? "" : "s"}`;
      throw new TypeError(`it takes ${count}, but was given ${values.length}`);
    }
    if (!parameters) return values;
    return values.map((value, at) => {
      const converted = value === null ? null : CONVERTERS[parameters[at]](value);
      if (converted !== undefined) return converted;
      const found = writeExact(value).slice(0, 60);
      throw new TypeError(`argument ${at + 1}: expected ${parameters[at]}, but found ${found}`);
    });
  };
}
