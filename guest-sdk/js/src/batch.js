// Runs a function over a batch. A call costs as much as the rest of a simple function, so the loops
// for records make few of them.

import { DONE, NUMBER, OPEN } from "./batch-host.js";
import { writeExact } from "./exact.js";
import { writeRecord } from "./payload.js";
import {
  GOES_BY_CLOCK,
  HAS_TIMESTAMP,
  IN_PROCESSING_TIME,
  INPUT_ENDED,
  IS_RIGHT,
  OBSERVE,
  PERIODIC,
  PUNCTUATED,
} from "./request.js";
import { current, NO_HOST } from "./state.js";
import { LAST_DATE, toDate, toMillis } from "./time.js";

/** @import { BatchHost } from "./batch-host.js" */
/** @import { Bounds } from "./context.js" */
/** @import * as kinds from "./kinds.js" */

const TIMINGS = /** @type {const} */ (["early", "on_time", "late"]);

/** @type {((guest: any, host: BatchHost, timestamps: number[]) => void)[]} */
const CALLS = [extract, tick, records, timers, add, results, apply, evaluate, poll];

/**
 * @param {unknown} guest
 * @param {BatchHost} host
 * @returns {string} The answer.
 */
export function run(guest, host) {
  /** @type {number[]} */
  const timestamps = [];
  current.host = NO_HOST;
  try {
    CALLS[host.request.call](guest, host, timestamps);
  } catch {
    // The host calls again for each event that has no outcome.
  }
  return host.answer(timestamps);
}

/**
 * @param {BatchHost} host
 * @param {(row: number) => void} handle
 */
function each(host, handle) {
  const { words } = host;
  const { rows, states, scopes } = host.request;
  for (let row = 0; row < rows; row++) {
    host.row = row;
    host.state = states[scopes[row]];
    host.needsHost = false;
    try {
      handle(row);
      words.push(host.needsHost ? OPEN : DONE);
    } catch {
      words.push(OPEN);
    }
  }
}

/**
 * An extractor's records share one scope, so it ends at the first that fails.
 * @param {kinds.Extractor} guest
 * @param {BatchHost} host
 * @param {number[]} timestamps
 */
function extract(guest, host, timestamps) {
  const { request, words, lines } = host;
  const { rows, options, flags } = request;
  const { functions, partition } = guest;
  const { recordAt, batch } = guest.recordType.take(request);
  const observes = options & OBSERVE && functions.observe;
  const watermarkAfter = options & PUNCTUATED && functions.watermarkAfter;
  const isPeriodic = options & PERIODIC;
  const given = functions.timestampBatch && guest.timestampBatch(batch);
  const needsRecords = !given || observes || watermarkAfter;
  const takesTime = watermarkAfter && takesSecondArgument(watermarkAfter);
  let { highest } = request;
  let logged = 0;
  let written = 0;
  try {
    for (let row = 0; row < rows; row++) {
      host.row = row;
      current.host = NO_HOST;
      const record = needsRecords && recordAt(row);
      const previous = flags[row] & HAS_TIMESTAMP ? toDate(request.timestamps[row]) : null;
      let time = /** @type {number} */ (
        given ? given[row] : functions.timestamp?.(record, previous)
      );
      if (typeof time !== "number" || time % 1 !== 0 || time >= LAST_DATE || time <= -LAST_DATE) {
        time = toMillis(time);
      }
      partition.host = current.host = host;
      partition.highestMs = null;
      if (observes) guest.observe(record, time, host);
      if (watermarkAfter) {
        const mark = functions.watermarkAfter?.(
          record,
          /** @type {Date} */ (takesTime && toDate(time)),
          partition,
        );
        if (mark !== undefined && mark !== null) host.emitWatermark(toMillis(mark));
      }
      if (isPeriodic) {
        if (highest === null || time > highest) highest = time;
        askPeriodic(guest, host, highest);
      }
      if (words.length !== logged) {
        if (host.needsHost) return;
        logged = words.push(NUMBER, row, DONE);
        written = lines.length;
      }
      timestamps[row] = time;
    }
  } finally {
    words.length = logged;
    lines.length = written;
  }
}

/**
 * A `Date` costs more than the rest of a record, so none is made for a function that cannot see it.
 * @param {Function} method
 */
function takesSecondArgument(method) {
  const source = String(method);
  const hasOneParameter = /^[\w$ ]*(\(\s*([\w$]+|\{[\w$\s,:]*\})\s*\)|[\w$]\s*=>)/.test(source);
  return !hasOneParameter || source.includes("arguments");
}

/**
 * @param {kinds.Extractor} guest
 * @param {BatchHost} host
 * @param {number | null} highest
 */
function askPeriodic(guest, host, highest) {
  const watermark = guest.periodic(highest, host);
  if (watermark !== null) host.emitWatermark(watermark);
}

/**
 * @param {kinds.Extractor} guest
 * @param {BatchHost} host
 */
function tick(guest, host) {
  each(host, () => askPeriodic(guest, host, host.request.highest));
}

/**
 * @param {kinds.Mapper | kinds.Process} guest
 * @param {BatchHost} host
 */
function records(guest, host) {
  const { request, words } = host;
  const { rows, states, scopes, flags } = request;
  const { recordAt, batch } = guest.recordType.take(request);
  if ("mapBatch" in guest && guest.functions.mapBatch) {
    const mapped = guest.mapBatch(batch);
    return each(host, (row) => {
      if (mapped[row] !== undefined && mapped[row] !== null) host.emit(writeRecord(mapped[row]));
    });
  }
  const { functions, methods } = /** @type {{ functions: any, methods: string[] }} */ (guest);
  const [onLeft, onRight] = methods.map((name) => functions[name].bind(functions));
  const rightAt = onRight && guest.recordType.take(request).recordAt;
  const context = guest.enter(null, host);
  for (let row = 0; row < rows; row++) {
    host.row = row;
    host.state = states[scopes[row]];
    host.needsHost = false;
    try {
      const isRight = onRight && flags[row] & IS_RIGHT;
      const result = isRight ? onRight(rightAt(row), context) : onLeft(recordAt(row), context);
      words.push(host.needsHost || (typeof result === "object" && result !== null) ? OPEN : DONE);
    } catch {
      words.push(OPEN);
    }
  }
}

/**
 * @param {kinds.Process} guest
 * @param {BatchHost} host
 */
function timers(guest, host) {
  const { options, flags, timestamps } = host.request;
  const domain = options & IN_PROCESSING_TIME ? "processing" : "event";
  if (domain === "processing") flags.fill(0);
  each(host, (row) => guest.onTimer(timestamps[row], domain, (options & INPUT_ENDED) !== 0, host));
}

/**
 * @param {BatchHost} host
 * @param {number} scope
 */
function savedOf({ request: { saved, lines } }, scope) {
  return saved[scope] < 0 ? null : lines[saved[scope]];
}

/**
 * @param {kinds.Aggregate} guest
 * @param {BatchHost} host
 */
function add(guest, host) {
  const { states, scopes, flags, timestamps, clocks } = host.request;
  const { recordAt } = guest.recordType.take(host.request);
  const saved = states.map((_, scope) => savedOf(host, scope));
  each(host, (row) => {
    const time = flags[row] & GOES_BY_CLOCK ? clocks[row] : timestamps[row];
    host.result((saved[scopes[row]] = guest.addRead(saved[scopes[row]], recordAt(row), time)));
  });
}

/**
 * @param {BatchHost} host
 * @param {(rows: number[], bounds: Bounds) => void} handle
 */
function eachWindow(host, handle) {
  const {
    rows,
    scopes,
    windows: [starts, ends, timings],
  } = host.request;
  for (let row = 0; row < rows;) {
    const [scope, own] = [scopes[row], /** @type {number[]} */ ([])];
    host.row = row;
    host.needsHost = false;
    while (scopes[row] === scope) own.push(row++);
    try {
      handle(own, { start: starts[scope], end: ends[scope], timing: TIMINGS[timings[scope]] });
      host.words.push(host.needsHost ? OPEN : DONE);
    } catch {
      host.words.push(OPEN);
    }
  }
}

/**
 * @param {kinds.Aggregate} guest
 * @param {BatchHost} host
 */
function results(guest, host) {
  const { lines, records } = host.request;
  eachWindow(host, (rows, bounds) => {
    const accumulators = rows.map((row) => lines[records[row]]);
    const total = accumulators.reduce((earlier, later) => guest.merge(earlier, later));
    host.result(guest.result(total, bounds, host));
  });
}

/**
 * @param {kinds.WindowFunction} guest
 * @param {BatchHost} host
 */
function apply(guest, host) {
  const { timestamps } = host.request;
  const { recordAt } = guest.recordType.take(host.request);
  eachWindow(host, (rows, bounds) => {
    const times = rows.map((row) => timestamps[row]);
    guest.applyRead(
      rows.map((row) => recordAt(row)),
      times,
      bounds,
      host,
    );
  });
}

/**
 * @param {kinds.Scalar} guest
 * @param {BatchHost} host
 */
function evaluate(guest, host) {
  const calls = Array.from(host.request.records, (line) => host.request.lines[line]);
  const all = guest.functions.evaluateBatch && guest.evaluateAll(calls);
  each(host, (row) => host.result(all ? writeExact(all[row]) : guest.evaluate(calls[row])));
}

/**
 * @param {kinds.Source} guest
 * @param {BatchHost} host
 */
function poll(guest, host) {
  const { partition, partitions } = host.request;
  each(host, () => {
    const { position, wait } = guest.poll(partition, partitions, savedOf(host, 0), host);
    host.result(position);
    if (wait !== null) host.words.push(NUMBER, wait);
  });
}
