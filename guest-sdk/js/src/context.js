// What each kind of function is handed beside its record. `index.d.ts` documents it.

import { asBytes, write, writeRecord } from "./payload.js";
import { toDate, toMillis, toOptionalDate } from "./time.js";

/** @import * as api from "../index.js" */
/** @import { Host, Payload, SourceHost } from "./host.js" */

const LONGEST_WAIT = 2 ** 31 - 1;

/**
 * @param {api.Domain | undefined} domain
 * @returns {number}
 */
function domainNumber(domain) {
  if (domain === undefined || domain === "event") return 0;
  if (domain === "processing") return 1;
  throw new TypeError(`a timer's domain is "event" or "processing", not ${write(domain)}`);
}

class Surroundings {
  /** @param {Host} host */
  constructor(host) {
    this.host = host;
  }

  get now() {
    return toDate(this.host.now());
  }

  get nowMs() {
    return this.host.now();
  }

  get key() {
    return JSON.parse(this.host.key() ?? "null");
  }

  get origin() {
    return this.host.origin();
  }

  /** @param {string} message */
  log(message) {
    this.host.log(String(message).toWellFormed());
  }

  /** @param {string} name */
  count(name, amount = 1) {
    this.host.metric(0, String(name).toWellFormed(), Number(amount));
  }

  /**
   * @param {string} name
   * @param {number} value
   */
  gauge(name, value) {
    this.host.metric(1, String(name).toWellFormed(), Number(value));
  }

  /**
   * @param {string} name
   * @param {number} value
   */
  histogram(name, value) {
    this.host.metric(2, String(name).toWellFormed(), Number(value));
  }
}

/** @implements {api.Partition} */
export class Partition extends Surroundings {
  /** @type {number | null} */
  highestMs = null;

  get highest() {
    return toOptionalDate(this.highestMs);
  }
}

class RecordContext extends Surroundings {
  /** @type {Payload | null} `null` in a batch, which has it. */
  record = "";

  get raw() {
    return asBytes(this.record ?? this.host.record?.() ?? "");
  }

  get timestamp() {
    return toOptionalDate(this.host.timestamp());
  }

  get timestampMs() {
    return this.host.timestamp();
  }

  /** @param {unknown} record */
  emit(record) {
    this.host.emit(writeRecord(record));
  }
}

/** @implements {api.MapContext} */
export class MapContext extends RecordContext {
  /**
   * @param {unknown} key
   * @param {unknown} record
   */
  emitKeyed(key, record) {
    this.host.emitKeyed(write(key), writeRecord(record));
  }
}

/** @implements {api.Context} */
export class Context extends RecordContext {
  get watermark() {
    return toOptionalDate(this.host.watermark());
  }

  get watermarkMs() {
    return this.host.watermark();
  }

  get stateVersion() {
    return this.host.stateVersion();
  }

  /**
   * @param {string} tag
   * @param {unknown} record
   */
  emitTo(tag, record) {
    this.host.emitTo(String(tag).toWellFormed(), writeRecord(record));
  }

  /**
   * @param {api.Time} time
   * @param {api.Domain} [domain]
   */
  registerTimer(time, domain) {
    this.host.registerTimer(domain === undefined ? 0 : domainNumber(domain), toMillis(time));
  }

  /**
   * @param {api.Time} time
   * @param {api.Domain} [domain]
   */
  deleteTimer(time, domain) {
    this.host.deleteTimer(domainNumber(domain), toMillis(time));
  }

  clearState() {
    this.host.clear();
  }
}

/** @implements {api.TriggerContext} */
export class TriggerContext extends Context {
  /**
   * @param {Host} host
   * @param {{ start: number, end: number }} bounds
   */
  constructor(host, { start, end }) {
    super(host);
    this.startMs = start;
    this.endMs = end;
    this.lastInstantMs = end - 1;
  }

  get start() {
    return toDate(this.startMs);
  }

  get end() {
    return toDate(this.endMs);
  }
}

/** @typedef {{ start: number, end: number, timing: api.Timing }} Bounds */

/** @implements {api.Window} */
export class Window extends Surroundings {
  /**
   * @param {Host} host
   * @param {Bounds} bounds
   */
  constructor(host, { start, end, timing }) {
    super(host);
    this.startMs = start;
    this.endMs = end;
    this.timing = timing;
  }

  get start() {
    return toDate(this.startMs);
  }

  get end() {
    return toDate(this.endMs);
  }
}

/** @implements {api.WindowContext} */
export class WindowContext extends Window {
  /** @type {number[]} */
  timestampsMs = [];

  get timestamps() {
    return this.timestampsMs.map(toDate);
  }

  /** @param {unknown} record */
  emit(record) {
    this.host.emit(writeRecord(record));
  }
}

/** @implements {api.SourceContext} */
export class SourceContext extends Surroundings {
  /** @type {number | null} */
  wait = 0;

  /**
   * @param {SourceHost} host
   * @param {number} partition
   * @param {number} partitions
   */
  constructor(host, partition, partitions) {
    super(host);
    this.collector = host;
    this.partition = partition;
    this.partitions = partitions;
  }

  /**
   * @param {unknown} record
   * @param {api.Time | null} [timestamp]
   */
  collect(record, timestamp = null) {
    this.collector.collect(writeRecord(record), timestamp === null ? null : toMillis(timestamp));
  }

  /** @param {api.Time} time */
  emitWatermark(time) {
    this.collector.emitWatermark(toMillis(time));
  }

  /** @param {number} milliseconds */
  pollAfter(milliseconds) {
    this.wait = Math.min(Math.max(Math.ceil(milliseconds) || 0, 0), LONGEST_WAIT);
  }

  end() {
    this.wait = null;
  }
}
