// The host itself, for one event at a time.

import broadcastState from "plimsoll:guest/broadcast-state@1.0.0";
import collector from "plimsoll:guest/collector@1.0.0";
import diagnostics from "plimsoll:guest/diagnostics@1.0.0";
import event from "plimsoll:guest/event@1.0.0";
import metrics from "plimsoll:guest/metrics@1.0.0";
import origin from "plimsoll:guest/origin@1.0.0";
import output from "plimsoll:guest/output@1.0.0";
import state from "plimsoll:guest/state@1.0.0";
import timers from "plimsoll:guest/timers@1.0.0";

import { asBytes, asText } from "./payload.js";
import { toBigInt } from "./time.js";

const DOMAINS = ["event", "processing"];
const METRICS = /** @type {const} */ (["count", "set", "observe"]);
const SCAN_PAGE = 1024;

/** @param {bigint | null} time */
export const optionalNumber = (time) => (time === null ? null : Number(time));

/** @param {number | null} time */
export const optionalBigInt = (time) => (time === null ? null : toBigInt(time));

/**
 * @param {typeof broadcastState} map
 * @returns {import("./host.js").Store}
 */
const storeOf = (map) => ({
  get(name) {
    const stored = map.get(asBytes(name));
    return stored === null ? undefined : asText(stored);
  },
  put: (name, value) => map.put(asBytes(name), asBytes(value)),
  delete: (name) => map.delete(asBytes(name)),
  scan(prefix) {
    const end = asBytes(`${prefix.slice(0, -1)}\x01`);
    /** @type {[string, string][]} */
    const entries = [];
    for (let start = prefix; ; start = `${entries[entries.length - 1][0]}\0`) {
      const page = map.scan(asBytes(start), end, SCAN_PAGE);
      if (page.length === 0) return entries;
      for (const [name, value] of page) entries.push([asText(name), asText(value)]);
    }
  },
});

/** @type {import("./host.js").SourceHost} */
export const imports = {
  key: () => event.key(),
  timestamp: () => optionalNumber(event.time()),
  watermark: () => optionalNumber(event.watermark()),
  now: () => Number(event.now()),
  origin() {
    const [source, partition, offset] = [origin.source(), origin.partition(), origin.offset()];
    if (source === null || partition === null || offset === null) return null;
    return { source, partition, offset: Number(offset), headers: origin.headers() };
  },
  ...storeOf(state),
  broadcast: storeOf(broadcastState),
  clear: () => state.clear(),
  stateVersion: () => state.version(),
  registerTimer: (domain, time) => timers.register(DOMAINS[domain], toBigInt(time)),
  deleteTimer: (domain, time) => timers.delete(DOMAINS[domain], toBigInt(time)),
  emit: (record) => output.emit(asBytes(record)),
  emitKeyed: (key, record) => output.emitKeyed(key, asBytes(record)),
  emitTo: (tag, record) => output.emitTo(tag, asBytes(record)),
  collect: (record, time) => collector.collect(asBytes(record), optionalBigInt(time)),
  emitWatermark: (time) => collector.emitWatermark(toBigInt(time)),
  log: (message) => diagnostics.log(message),
  metric: (kind, name, value) => metrics[METRICS[kind]](name, value),
};
