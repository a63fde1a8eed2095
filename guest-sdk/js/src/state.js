// Value, list and map state, on the host's one ordered map.

import { write, writeStored } from "./payload.js";

/** @import { Host, Store } from "./host.js" */

export const NO_HOST = /** @type {Host} */ (
  new Proxy(
    {},
    {
      get() {
        throw new Error("only process functions, triggers and watermark functions can use state");
      },
    },
  )
);

/** The event whose state is being used. */
export const current = { host: NO_HOST };

/**
 * @param {string} name
 * @returns {string}
 */
function checked(name) {
  if (typeof name !== "string" || name.includes("\0") || name.includes("\n")) {
    throw new TypeError("state needs a name: one line of text");
  }
  return name;
}

/**
 * @param {Store} store
 * @param {string} prefix
 */
function deleteAll(store, prefix) {
  for (const [name] of store.scan(prefix)) store.delete(name);
}

/** @template T */
export class ValueState {
  /** @param {string} name */
  constructor(name) {
    this.name = checked(name);
  }

  /** @returns {T | undefined} */
  get() {
    const host = current.host;
    const stored = host.getValue ? host.getValue(this.name) : host.get(this.name);
    return typeof stored === "string" ? JSON.parse(stored) : /** @type {T | undefined} */ (stored);
  }

  /** @param {T} value */
  set(value) {
    const host = current.host;
    // Adding 0 turns -0 into 0, as JSON does.
    if (host.putInteger && Number.isSafeInteger(value)) host.putInteger(this.name, +value + 0);
    else host.put(this.name, Number.isFinite(value) ? `${value}` : writeStored(value));
  }

  clear() {
    current.host.delete(this.name);
  }
}

/** @template T */
export class ListState {
  /** @type {ValueState<number>} */
  #length;
  #prefix;

  /** @param {string} name */
  constructor(name) {
    this.#length = new ValueState(name);
    this.#prefix = `${name}\0`;
  }

  get length() {
    return this.#length.get() ?? 0;
  }

  /** @param {T[]} values */
  push(...values) {
    let length = this.length;
    for (const value of values) {
      current.host.put(this.#prefix + length.toString(16).padStart(16, "0"), writeStored(value));
      this.#length.set(++length);
    }
  }

  clear() {
    deleteAll(current.host, this.#prefix);
    this.#length.clear();
  }

  /** @returns {Iterator<T>} */
  *[Symbol.iterator]() {
    for (const [, value] of current.host.scan(this.#prefix)) yield JSON.parse(value);
  }
}

/** @template K, T */
export class MapState {
  #prefix;

  /** @param {string} name */
  constructor(name) {
    this.#prefix = `${checked(name)}\0`;
  }

  /** @returns {Store} */
  get store() {
    return current.host;
  }

  get size() {
    return this.store.scan(this.#prefix).length;
  }

  /**
   * @param {K} key
   * @returns {T | undefined}
   */
  get(key) {
    const stored = this.store.get(this.#prefix + write(key));
    return stored === undefined ? undefined : JSON.parse(stored);
  }

  /** @param {K} key */
  has(key) {
    return this.store.get(this.#prefix + write(key)) !== undefined;
  }

  /**
   * @param {K} key
   * @param {T} value
   */
  set(key, value) {
    this.store.put(this.#prefix + writeStored(key), writeStored(value));
  }

  /** @param {K} key */
  delete(key) {
    this.store.delete(this.#prefix + write(key));
  }

  clear() {
    deleteAll(this.store, this.#prefix);
  }

  /** @returns {Iterator<[K, T]>} */
  *[Symbol.iterator]() {
    for (const [name, value] of this.store.scan(this.#prefix)) {
      yield [JSON.parse(name.slice(this.#prefix.length)), JSON.parse(value)];
    }
  }
}

/**
 * @template K, T
 * @extends {MapState<K, T>}
 */
export class BroadcastState extends MapState {
  get store() {
    return current.host.broadcast;
  }
}
