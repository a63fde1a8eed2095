// One event's host in a test. What the event does is kept here until it has succeeded.

import { asBytes, parse } from "./payload.js";
import { toOptionalDate } from "./time.js";

/** @import { Emitted } from "../testing.js" */
/** @import { Payload, SourceHost, Store } from "./host.js" */

/**
 * One key's or partition's state, and its timers in each domain.
 * @typedef {{ state: Map<string, string>, timers: Set<number>[] }} Scope
 */

/**
 * @typedef {object} Event
 * @property {string | null} key
 * @property {number | null} time
 * @property {number | null} watermark
 * @property {number} clock
 * @property {number} version
 * @property {Scope} scope
 * @property {Emitted[]} emitted
 * @property {string[]} logs
 * @property {[string, number][]} metrics
 * @property {Map<string, string>} broadcast
 * @property {boolean} isBroadcast
 */

/**
 * Orders text as the host orders its bytes.
 * @param {string} a
 * @param {string} b
 */
export function compareBytes(a, b) {
  const [left, right] = [asBytes(a), asBytes(b)];
  const index = left.findIndex((byte, at) => byte !== right[at]);
  return index < 0 ? left.length - right.length : left[index] - (right[index] ?? -1);
}

/** @param {Payload} record */
function valueOf(record) {
  try {
    return parse(record);
  } catch {
    return asBytes(record);
  }
}

function refuseChange() {
  throw new Error("only `onBroadcast` may change broadcast state");
}

/**
 * @param {Map<string, string>} state
 * @returns {Store}
 */
function fakeStore(state) {
  return {
    get: (name) => state.get(name),
    put: (name, value) => state.set(name, value),
    delete: (name) => state.delete(name),
    scan: (prefix) =>
      [...state].filter(([name]) => name.startsWith(prefix)).sort(([a], [b]) => compareBytes(a, b)),
  };
}

/**
 * @param {Event} event
 * @returns {SourceHost}
 */
export function fakeHost(event) {
  const { state, timers } = event.scope;
  /** @type {(record: Payload, time: number | null, labels?: object) => void} */
  const collect = (record, time, labels) => {
    event.emitted.push({ value: valueOf(record), timestamp: toOptionalDate(time), ...labels });
  };
  return {
    key: () => event.key,
    timestamp: () => event.time,
    watermark: () => event.watermark,
    now: () => event.clock,
    origin: () => null,
    ...fakeStore(state),
    broadcast: event.isBroadcast
      ? fakeStore(event.broadcast)
      : { ...fakeStore(event.broadcast), put: refuseChange, delete: refuseChange },
    clear: () => state.clear(),
    stateVersion: () => event.version,
    registerTimer: (domain, time) => timers[domain].add(time),
    deleteTimer: (domain, time) => timers[domain].delete(time),
    emit: (record) => collect(record, event.time),
    emitKeyed: (key, record) => collect(record, event.time, { key: parse(key) }),
    emitTo: (tag, record) => collect(record, event.time, { tag }),
    collect,
    emitWatermark(time) {
      event.watermark = Math.max(time, event.watermark ?? time);
    },
    log: (message) => event.logs.push(message),
    metric: (_kind, name, value) => event.metrics.push([name, value]),
  };
}
