// What authors and their packages expect, and QuickJS lacks.

import { asBytes, asText } from "./payload.js";

/**
 * Where `console` writes. While the component is being built, there is nowhere.
 * @type {{ host?: { log(message: string): void } }}
 */
export const logging = {};

/** @param {unknown} value */
function shown(value) {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return JSON.stringify(value);
  } catch {
    return String(value);
  }
}

/** @param {unknown[]} values */
function log(...values) {
  logging.host?.log(values.map(shown).join(" ").toWellFormed());
}

class TextEncoder {
  encode(text = "") {
    return asBytes(text);
  }
}

/** Always `fatal`: bytes that are not UTF-8 throw. */
class TextDecoder {
  constructor(encoding = "utf-8") {
    if (!/^utf-?8$/i.test(encoding)) throw new RangeError("a guest can decode only UTF-8");
  }

  /** @param {ArrayBufferView | ArrayBuffer} bytes */
  decode(bytes = new Uint8Array()) {
    const view = ArrayBuffer.isView(bytes) ? bytes : new Uint8Array(bytes);
    return asText(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  }
}

/** The state of xoshiro128**. QuickJS's own generator is in the snapshot, and cannot be seeded. */
const state = Uint32Array.of(0x9e3779b9, 0x243f6a88, 0xb7e15162, 0xdeadbeef);

/** @param {Uint8Array} bytes */
export function seedRandom(bytes) {
  new Uint8Array(state.buffer).set(bytes.subarray(0, state.byteLength));
}

/**
 * @param {number} word
 * @param {number} bits
 */
const rotated = (word, bits) => (word << bits) | (word >>> (32 - bits));

function nextWord() {
  const word = Math.imul(rotated(Math.imul(state[1], 5), 7), 9);
  const shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = rotated(state[3], 11);
  return word;
}

Math.random = () => ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;

const console = { log, debug: log, info: log, warn: log, error: log };
Object.assign(globalThis, { console, TextEncoder, TextDecoder });
