// Runs a function over a batch. `wit/batch/batch.wit` defines the text encoding.

import { Extractor } from "./kinds.js";
import { asText } from "./payload.js";

/** @import { Host, Payload, Store } from "./host.js" */
/** @import { Mapper, Process } from "./kinds.js" */

const OBSERVE = 1;
const PUNCTUATED = 2;
const PERIODIC = 4;
const TICKS = 8;
const HAS_HIGHEST = 16;

const HAS_TIMESTAMP = 1;
const IS_RIGHT = 2;
const HAS_SCOPE = 4;

// Where each field of an event is, counted from its first line.
const SCOPE = 1;
const TIMESTAMP = 2;
const WATERMARK = 3;
const CLOCK = 4;
const RECORD = 5;
const EVENT_LINES = 6;

/**
 * Stands in for the host: answers from the request, and writes effects to the log.
 * @implements {Host}
 */
export class Batch {
  at = 0;
  flags = 0;
  ownKey = "";
  /** @type {Map<string, string>} */
  state = new Map();
  /** @type {string[]} */
  entries = [];
  needsHost = false;

  /**
   * @param {string} request
   * @param {number} version
   * @param {Store} broadcast
   */
  constructor(request, version, broadcast) {
    this.broadcast = broadcast;
    this.lines = request.split("\n");
    this.version = version;
  }

  key() {
    return this.ownKey || null;
  }

  timestamp() {
    return this.flags & HAS_TIMESTAMP ? +this.lines[this.at + TIMESTAMP] : null;
  }

  watermark() {
    const line = this.lines[this.at + WATERMARK];
    return line === "-9223372036854775808" ? null : +line;
  }

  now() {
    this.entries.push("13");
    return +this.lines[this.at + CLOCK];
  }

  origin() {
    return this.giveUp();
  }

  /** @param {string} name */
  get(name) {
    return this.state.get(name);
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  put(name, value) {
    this.state.set(name, value);
    this.entries.push("5", name, value);
  }

  /** @param {string} name */
  delete(name) {
    this.state.delete(name);
    this.entries.push("6", name);
  }

  clear() {
    this.state.clear();
    this.entries.push("7");
  }

  /** @param {string} prefix */
  scan(prefix) {
    const found = [...this.state].filter(([name]) => name.startsWith(prefix));
    // Up to here, JavaScript orders text as the host orders its bytes.
    if (found.some(([name]) => /[\ue000-\uffff]/.test(name))) this.giveUp();
    return found.sort(([a], [b]) => (a < b ? -1 : 1));
  }

  stateVersion() {
    return this.version;
  }

  /**
   * @param {number} domain
   * @param {number} time
   */
  registerTimer(domain, time) {
    this.entries.push(domain ? "8\n1" : "8\n0", `${time}`);
  }

  /**
   * @param {number} domain
   * @param {number} time
   */
  deleteTimer(domain, time) {
    this.entries.push(domain ? "9\n1" : "9\n0", `${time}`);
  }

  /** @param {Payload} record */
  emit(record) {
    this.entries.push("2", typeof record === "string" ? record : this.line(record));
  }

  /**
   * @param {string} key
   * @param {Payload} record
   */
  emitKeyed(key, record) {
    this.entries.push("3", key, typeof record === "string" ? record : this.line(record));
  }

  /**
   * @param {string} tag
   * @param {Payload} record
   */
  emitTo(tag, record) {
    this.entries.push("4", this.line(tag), this.line(record));
  }

  /** @param {string} message */
  log(message) {
    this.entries.push("10", this.line(message));
  }

  /**
   * @param {number} kind
   * @param {string} name
   * @param {number} value
   */
  metric(kind, name, value) {
    this.entries.push("14", `${kind}`, this.line(name), `${value}`);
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
    this.needsHost = true;
    throw new Error("this event needs a call of its own");
  }

  /**
   * @param {Extractor | Mapper | Process} guest
   * @returns {string} The log.
   */
  run(guest) {
    const { lines, entries } = this;
    const isExtractor = guest instanceof Extractor;
    const calls = +lines[0];
    let highest = calls & HAS_HIGHEST ? +lines[1] : null;
    /** @type {string[]} */
    const keys = [];
    /** @type {Map<string, string>[]} */
    const states = [];
    for (let at = 2, end = lines.length - 1; at < end;) {
      this.at = at;
      const flags = (this.flags = +lines[at]);
      const scope = +lines[at + SCOPE];
      const record = lines[at + RECORD];
      at += EVENT_LINES;
      if (flags & HAS_SCOPE) {
        const state = (states[scope] = new Map());
        keys[scope] = lines[at];
        const stateEnd = at + 2 + 2 * +lines[at + 1];
        for (at += 2; at < stateEnd; at += 2) state.set(lines[at], lines[at + 1]);
      }
      this.ownKey = keys[scope];
      this.state = states[scope];
      try {
        if (isExtractor) highest = this.extract(guest, calls, highest, record);
        else guest.onRecord(record, (flags & IS_RIGHT) !== 0, this);
      } catch {
        this.needsHost = true;
      }
      entries.push(this.needsHost ? "1" : "0");
      // An extractor's records share one scope, so nothing after an open one would be used.
      if (this.needsHost && isExtractor) break;
      this.needsHost = false;
    }
    entries.push("");
    return entries.join("\n");
  }

  /**
   * @param {Extractor} guest
   * @param {number} calls
   * @param {number | null} highest
   * @param {string} text
   * @returns {number | null} The new highest timestamp.
   */
  extract(guest, calls, highest, text) {
    if (!(calls & TICKS)) {
      const record = guest.read(text);
      const time = guest.timestamp(record, this.timestamp());
      if (highest === null || time > highest) highest = time;
      this.entries.push("11", `${time}`);
      if (calls & OBSERVE) guest.observe(record, time, this);
      const watermark = calls & PUNCTUATED ? guest.punctuated(record, time, this) : null;
      if (watermark !== null) this.entries.push("12", `${watermark}`);
    }
    const watermark = calls & PERIODIC ? guest.periodic(highest, this) : null;
    if (watermark !== null) this.entries.push("12", `${watermark}`);
    return highest;
  }
}
