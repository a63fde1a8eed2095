// An author's functions behind calls that take and return what the WIT does.

import { argumentsReader } from "./arguments.js";
import {
  Context,
  MapContext,
  Partition,
  SourceContext,
  TriggerContext,
  Window,
  WindowContext,
} from "./context.js";
import { writeExact } from "./exact.js";
import { asBytes, parse, writeRecord, writeStored } from "./payload.js";
import { Batch, RecordType } from "./records.js";
import { current, NO_HOST } from "./state.js";
import { toDate, toMillis } from "./time.js";

/** @import * as api from "../index.js" */
/** @import { Bounds } from "./context.js" */
/** @import { Host, Payload, SourceHost } from "./host.js" */

/** @param {unknown} result */
function refuseResult(result) {
  if (typeof result === "object" && result !== null) {
    throw new TypeError("what this function returns goes nowhere; use `context.emit(...)`");
  }
}

/**
 * @template T
 * @param {string} name
 * @param {ArrayLike<T> | undefined} results
 * @param {number} count
 */
function oneForEach(name, results, count) {
  if (results?.length === count) return results;
  throw new TypeError(`\`${name}\` must return an array with one result for each record`);
}

/** @template {object} Functions */
class Kind {
  /** @param {Functions & { raw?: boolean, recordFields?: readonly string[] }} functions */
  constructor(functions) {
    this.functions = functions;
    this.recordType = new RecordType(functions);
    this.read = this.recordType.read;
    current.host = NO_HOST;
  }
}

/** @extends {Kind<api.Extractor<unknown>>} */
export class Extractor extends Kind {
  partition = new Partition(NO_HOST);

  /**
   * @param {unknown} record
   * @param {number | null} previous
   */
  timestamp(record, previous) {
    current.host = NO_HOST;
    if (this.functions.timestampBatch)
      return toMillis(this.timestampBatch(new Batch(1, () => record, this.recordType.fields))[0]);
    return toMillis(
      this.functions.timestamp?.(record, previous === null ? null : toDate(previous)),
    );
  }

  /** @param {Batch} batch */
  timestampBatch(batch) {
    return oneForEach("timestampBatch", this.functions.timestampBatch?.(batch), batch.length);
  }

  /**
   * @param {unknown} record
   * @param {number} time
   * @param {Host} host
   */
  observe(record, time, host) {
    this.functions.observe?.(record, toDate(time), this.enter(host, null));
  }

  /**
   * @param {unknown} record
   * @param {number} time
   * @param {Host} host
   */
  punctuated(record, time, host) {
    const found = this.functions.watermarkAfter?.(record, toDate(time), this.enter(host, null));
    return found === undefined || found === null ? null : toMillis(found);
  }

  /**
   * @param {number | null} highest
   * @param {Host} host
   */
  periodic(highest, host) {
    const found = this.functions.watermark?.(this.enter(host, highest));
    return found === undefined || found === null ? null : toMillis(found);
  }

  /**
   * @param {Host} host
   * @param {number | null} highest
   */
  enter(host, highest) {
    const partition = this.partition;
    partition.host = current.host = host;
    partition.highestMs = highest;
    return partition;
  }
}

/** @extends {Kind<api.Mapper<unknown>>} */
export class Mapper extends Kind {
  context = new MapContext(NO_HOST);
  methods = ["map"];

  /**
   * @param {Payload | null} record
   * @param {Host} host
   */
  enter(record, host) {
    this.context.host = host;
    this.context.record = record;
    current.host = NO_HOST;
    return this.context;
  }

  /**
   * @param {Payload} record
   * @param {boolean} _isRight
   * @param {Host} host
   */
  onRecord(record, _isRight, host) {
    const [context, read] = [this.enter(record, host), this.read(record)];
    if (!this.functions.mapBatch) return refuseResult(this.functions.map?.(read, context));
    const result = this.mapBatch(new Batch(1, () => read, this.recordType.fields))[0];
    if (result !== undefined && result !== null) context.emit(result);
  }

  /** @param {Batch} batch */
  mapBatch(batch) {
    return oneForEach("mapBatch", this.functions.mapBatch?.(batch), batch.length);
  }
}

/** @extends {Kind<api.Process<unknown, unknown> | api.CoProcess<unknown, unknown, unknown>>} */
export class Process extends Kind {
  context = new Context(NO_HOST);
  methods = "onRecord" in this.functions ? ["onRecord"] : ["onLeft", "onRight"];

  /**
   * @param {Payload | null} record
   * @param {Host} host
   */
  enter(record, host) {
    this.context.host = current.host = host;
    this.context.record = record;
    return this.context;
  }

  /**
   * @param {Payload} record
   * @param {boolean} isRight
   * @param {Host} host
   */
  onRecord(record, isRight, host) {
    const [context, functions] = [this.enter(record, host), this.functions];
    if ("onRecord" in functions) refuseResult(functions.onRecord(this.read(record), context));
    else if (isRight) refuseResult(functions.onRight(this.read(record), context));
    else refuseResult(functions.onLeft(this.read(record), context));
  }

  /**
   * @param {number} timeMs
   * @param {api.Domain} domain
   * @param {boolean} inputEnded
   * @param {Host} host
   */
  onTimer(timeMs, domain, inputEnded, host) {
    if (!this.functions.onTimer) throw new TypeError("a timer fired, but there is no `onTimer`");
    this.context.host = current.host = host;
    this.context.record = "";
    this.functions.onTimer({ time: toDate(timeMs), timeMs, domain, inputEnded }, this.context);
  }

  /**
   * @param {Payload} record
   * @param {Host} host
   */
  onBroadcast(record, host) {
    const { context, functions } = this;
    if (!functions.onBroadcast)
      throw new TypeError("a record was broadcast, but there is no `onBroadcast`");
    context.host = current.host = host;
    context.record = record;
    refuseResult(functions.onBroadcast(functions.raw ? asBytes(record) : parse(record), context));
  }
}

/** @param {api.Action | undefined | void} action */
function checkedAction(action = "continue") {
  if (action && ["continue", "fire", "purge", "fire_and_purge"].includes(action)) return action;
  throw new TypeError(
    `a trigger returns "fire", "purge", "fire_and_purge" or nothing, not ${action}`,
  );
}

/** @extends {Kind<api.Trigger<unknown, unknown>>} */
export class Trigger extends Kind {
  /**
   * @param {Payload} record
   * @param {number} time
   * @param {{ start: number, end: number }} bounds
   * @param {Host} host
   */
  onRecord(record, time, bounds, host) {
    current.host = host;
    const window = new TriggerContext(host, bounds);
    return checkedAction(this.functions.onRecord(this.read(record), toDate(time), window));
  }

  /**
   * @param {Omit<api.Timer, "time">} timer
   * @param {{ start: number, end: number }} bounds
   * @param {Host} host
   */
  onTimer(timer, bounds, host) {
    current.host = host;
    const window = new TriggerContext(host, bounds);
    return checkedAction(
      this.functions.onTimer?.({ ...timer, time: toDate(timer.timeMs) }, window),
    );
  }

  /**
   * @param {string} name
   * @param {Payload} earlier
   * @param {Payload} later
   */
  merge(name, earlier, later) {
    current.host = NO_HOST;
    // A map's entries go by the map's name.
    return returned(
      "merge",
      this.functions.merge?.(name.split("\0")[0], parse(earlier), parse(later)),
    );
  }
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function returned(name, value) {
  if (value === undefined) throw new TypeError(`\`${name}\` must return a value`);
  return writeStored(value);
}

/** @extends {Kind<api.Aggregate<unknown, unknown, unknown>>} */
export class Aggregate extends Kind {
  /**
   * @param {Payload | null} saved
   * @param {Payload} record
   * @param {number} time
   */
  add(saved, record, time) {
    return this.addRead(saved, this.read(record), time);
  }

  /**
   * @param {Payload | null} saved
   * @param {unknown} record
   * @param {number} time
   */
  addRead(saved, record, time) {
    const accumulator = saved === null ? this.functions.create() : parse(saved);
    return returned("add", this.functions.add(accumulator, record, toDate(time)));
  }

  /**
   * @param {Payload} earlier
   * @param {Payload} later
   */
  merge(earlier, later) {
    return returned("merge", this.functions.merge?.(parse(earlier), parse(later)));
  }

  /**
   * @param {Payload} saved
   * @param {Bounds} bounds
   * @param {Host} host
   */
  result(saved, bounds, host) {
    return writeRecord(this.functions.result(parse(saved), new Window(host, bounds)));
  }
}

/** @extends {Kind<api.WindowFunction<unknown, unknown>>} */
export class WindowFunction extends Kind {
  /**
   * @param {[number | bigint, Payload][]} records
   * @param {Bounds} bounds
   * @param {Host} host
   */
  apply(records, bounds, host) {
    const values = records.map(([, record]) => {
      try {
        return this.read(record);
      } catch (error) {
        const start = String.fromCharCode(...asBytes(record).subarray(0, 200));
        throw new SyntaxError(`the record ${start} cannot be read`, { cause: error });
      }
    });
    this.applyRead(
      values,
      records.map(([time]) => Number(time)),
      bounds,
      host,
    );
  }

  /**
   * @param {unknown[]} records
   * @param {number[]} times
   * @param {Bounds} bounds
   * @param {Host} host
   */
  applyRead(records, times, bounds, host) {
    const context = new WindowContext(host, bounds);
    context.timestampsMs = times;
    refuseResult(this.functions.apply(records, context));
  }
}

/** @extends {Kind<api.Source<unknown>>} */
export class Source extends Kind {
  /**
   * @param {number} partition
   * @param {number} partitions
   * @param {Payload | null} saved
   * @param {SourceHost} host
   */
  poll(partition, partitions, saved, host) {
    const context = new SourceContext(host, partition, partitions);
    const position = this.functions.poll(saved === null ? null : parse(saved), context);
    const { wait } = context;
    return { position: returned("poll", wait === null ? (position ?? null) : position), wait };
  }
}

export class Scalar {
  /** @param {api.Scalar<unknown[]>} functions */
  constructor(functions) {
    this.functions = functions;
    this.read = argumentsReader(
      functions.parameters,
      (functions.evaluateBatch ?? functions.evaluate)?.length ?? 0,
    );
  }

  /** @param {Payload} values */
  evaluate(values) {
    current.host = NO_HOST;
    const { functions } = this;
    const result = functions.evaluateBatch
      ? this.evaluateAll([values])[0]
      : functions.evaluate?.(...this.read(values));
    if (result === undefined) throw new TypeError("`evaluate` must return a value, or `null`");
    return writeExact(result);
  }

  /** @param {Payload[]} calls */
  evaluateAll(calls) {
    const rows = calls.map((values) => this.read(values));
    const columns = rows[0].map((_, at) => rows.map((row) => row[at]));
    return oneForEach("evaluateBatch", this.functions.evaluateBatch?.(...columns), calls.length);
  }
}
