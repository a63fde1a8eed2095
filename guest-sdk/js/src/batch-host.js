// Stands in for the host during a batch: answers from the request, and writes effects to the log.

import { asText } from "./payload.js";
import { HAS_RECORDS, HAS_TIMESTAMP } from "./request.js";

/** @import { Payload, SourceHost, Store } from "./host.js" */
/** @import { Request } from "./request.js" */

export const DONE = 0;
export const OPEN = 1;
const EMIT = 2;
const EMIT_KEYED = 3;
const EMIT_TO = 4;
const PUT = 5;
const DELETE = 6;
const CLEAR = 7;
const REGISTER_TIMER = 8;
const DELETE_TIMER = 9;
const MESSAGE = 10;
export const NUMBER = 11;
const WATERMARK = 12;
const READ_CLOCK = 13;
const METRIC = 14;
const COLLECT = 15;
const RESULT = 16;
const PUT_INTEGER = 17;

const NO_TIME = -(2 ** 63);

/** @param {number[]} words */
const inHex = (words) => new Uint8Array(new Float64Array(words).buffer).toHex();

/** @implements {SourceHost} */
export class BatchHost {
  row = 0;
  /** @type {number[]} */
  words = [];
  /** @type {string[]} */
  lines = [];
  needsHost = false;
  hasUsedRecords = false;

  /**
   * @param {Request} request
   * @param {number} version
   * @param {Store} broadcast
   */
  constructor(request, version, broadcast) {
    this.request = request;
    this.version = version;
    /** @type {Map<string, string | undefined>} Broadcast state does not change within a batch. */
    const read = new Map();
    /** @type {Store} */
    this.broadcast = {
      ...broadcast,
      get: (name) => (read.has(name) ? read : read.set(name, broadcast.get(name))).get(name),
    };
    this.state = request.states[0];
  }

  /** @param {number[]} timestamps */
  answer(timestamps) {
    const numbers = inHex([Number(this.hasUsedRecords)]) + inHex(timestamps);
    return `${numbers}\n${inHex(this.words)}\n${this.lines.join("\n")}\n`;
  }

  record() {
    const { options, lines, records } = this.request;
    this.hasUsedRecords = true;
    return options & HAS_RECORDS ? lines[records[this.row]] : this.giveUp();
  }

  key() {
    const request = this.request;
    return request.lines[request.keys[request.scopes[this.row]]] || null;
  }

  timestamp() {
    const request = this.request;
    return request.flags[this.row] & HAS_TIMESTAMP ? request.timestamps[this.row] : null;
  }

  watermark() {
    const time = this.request.watermarks[this.row];
    return time === NO_TIME ? null : time;
  }

  now() {
    this.words.push(READ_CLOCK);
    return this.request.clocks[this.row];
  }

  origin() {
    return this.giveUp();
  }

  /** @param {string} name */
  getValue(name) {
    // What the object inherits is neither.
    const stored = this.state[name];
    return typeof stored === "number" || typeof stored === "string" ? stored : undefined;
  }

  /** @param {string} name */
  get(name) {
    return this.getValue(name)?.toString();
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  put(name, value) {
    if (name === "__proto__") this.giveUp();
    this.state[name] = value;
    this.words.push(PUT);
    this.lines.push(name, value);
  }

  /**
   * @param {string} name
   * @param {number} value
   */
  putInteger(name, value) {
    if (name === "__proto__") this.giveUp();
    this.state[name] = value;
    this.words.push(PUT_INTEGER, value);
    this.lines.push(name);
  }

  /** @param {string} name */
  delete(name) {
    delete this.state[name];
    this.words.push(DELETE);
    this.lines.push(name);
  }

  clear() {
    for (const name of Object.keys(this.state)) delete this.state[name];
    this.words.push(CLEAR);
  }

  /**
   * @param {string} prefix
   * @returns {[string, string][]}
   */
  scan(prefix) {
    const names = Object.keys(this.state).filter((name) => name.startsWith(prefix));
    // Up to here, JavaScript orders text as the host orders its bytes.
    if (names.some((name) => /[\ue000-\uffff]/.test(name))) this.giveUp();
    return names.sort().map((name) => [name, `${this.state[name]}`]);
  }

  stateVersion() {
    return this.version;
  }

  /**
   * @param {number} domain
   * @param {number} time
   */
  registerTimer(domain, time) {
    this.words.push(REGISTER_TIMER, domain, time);
  }

  /**
   * @param {number} domain
   * @param {number} time
   */
  deleteTimer(domain, time) {
    this.words.push(DELETE_TIMER, domain, time);
  }

  /** @param {Payload} record */
  emit(record) {
    this.lines.push(typeof record === "string" ? record : this.line(record));
    this.words.push(EMIT);
  }

  /**
   * @param {string} key
   * @param {Payload} record
   */
  emitKeyed(key, record) {
    this.lines.push(key, this.line(record));
    this.words.push(EMIT_KEYED);
  }

  /**
   * @param {string} tag
   * @param {Payload} record
   */
  emitTo(tag, record) {
    this.lines.push(this.line(tag), this.line(record));
    this.words.push(EMIT_TO);
  }

  /**
   * @param {Payload} record
   * @param {number | null} time
   */
  collect(record, time) {
    this.lines.push(typeof record === "string" ? record : this.line(record));
    this.words.push(COLLECT, time === null ? 0 : 1, time ?? 0);
  }

  /** @param {number} time */
  emitWatermark(time) {
    this.words.push(WATERMARK, time);
  }

  /** @param {string} message */
  log(message) {
    this.lines.push(this.line(message));
    this.words.push(MESSAGE);
  }

  /**
   * @param {number} kind
   * @param {string} name
   * @param {number} value
   */
  metric(kind, name, value) {
    this.lines.push(this.line(name), `${value}`);
    this.words.push(METRIC, kind);
  }

  /** @param {Payload} result */
  result(result) {
    this.lines.push(typeof result === "string" ? result : this.line(result));
    this.words.push(RESULT);
  }

  /** @param {Payload} payload */
  line(payload) {
    try {
      const text = asText(payload);
      return text.includes("\n") ? this.giveUp() : text;
    } catch {
      return this.giveUp();
    }
  }

  /** @returns {never} */
  giveUp() {
    // An extractor looks at `needsHost` only if the log has grown.
    this.needsHost = true;
    this.words.push(READ_CLOCK);
    throw new Error("this event needs a call of its own");
  }
}
