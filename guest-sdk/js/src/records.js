// Reads an author's records: from their JSON, or from the columns that the host has decoded.

import { asBytes, parse } from "./payload.js";

/** @import { Payload } from "./host.js" */
/** @import { Request } from "./request.js" */

// The host takes twice as many, for both sides together.
const MOST_FIELDS = 32;

/** The records of one call of `timestampBatch` or `mapBatch`. */
export class Batch {
  #recordAt;
  #fields;
  #columns;
  /** @type {any[] | undefined} */
  #records;

  /**
   * @param {number} length
   * @param {(row: number) => unknown} recordAt
   * @param {readonly string[] | undefined} fields
   * @param {Map<string, ArrayLike<unknown>>} [columns]
   */
  constructor(length, recordAt, fields, columns) {
    this.#fields = fields;
    this.length = length;
    this.#recordAt = recordAt;
    this.#columns = columns;
  }

  get records() {
    return (this.#records ??= Array.from({ length: this.length }, (_, row) => this.#recordAt(row)));
  }

  /** @param {string} name */
  column(name) {
    const decoded = this.#columns?.get(name);
    if (decoded) return Array.from(decoded);
    if (this.#fields && !this.#fields.includes(name))
      throw new TypeError(`\`${name}\` is not among \`recordFields\``);
    return this.records.map((record) => record[name]);
  }
}

export class RecordType {
  /** @param {{ raw?: boolean, recordFields?: readonly string[] }} functions */
  constructor({ raw, recordFields: fields }) {
    /** @type {readonly string[]} The members that the host is to decode, if any. */
    this.names = [];
    this.fields = fields;
    /** @type {(record: Payload) => unknown} */
    this.read = raw ? asBytes : parse;
    if (fields === undefined) return;
    const isName = (/** @type {unknown} */ name) =>
      typeof name === "string" && name !== "__proto__";
    if (
      raw ||
      !Array.isArray(fields) ||
      !fields.every(isName) ||
      new Set(fields).size < fields.length
    ) {
      throw new TypeError(
        "`recordFields` must be a list of different names, and cannot go with `raw`",
      );
    }
    this.names = fields.length <= MOST_FIELDS ? fields : [];
    this.read = (payload) => {
      const whole = parse(payload);
      if (whole?.constructor !== Object && !Object.hasOwn(Object(whole), "constructor")) {
        throw new TypeError("the record is not a JSON object");
      }
      return Object.fromEntries(
        fields.map((name) => [name, Object.hasOwn(whole, name) ? whole[name] : undefined]),
      );
    };
    // A literal makes an object several times faster than a loop over the names does.
    const columns = this.names.map((_, at) => `column${at}`);
    const members = this.names.map((name, at) => `${JSON.stringify(name)}: ${columns[at]}[row]`);
    this.ofColumns = new Function(...columns, `return (row) => ({ ${members} })`);
  }

  /**
   * @param {Request} request
   * @returns {{ recordAt: (row: number) => any, batch: Batch }}
   */
  take(request) {
    const { lines, records, rows } = request;
    const columns = new Map(this.names.map((name) => [name, request.takeField()]));
    const recordAt = columns.size
      ? this.ofColumns?.(...columns.values())
      : (/** @type {number} */ row) => this.read(lines[records[row]]);
    return { recordAt, batch: new Batch(rows, recordAt, this.fields, columns) };
  }
}
