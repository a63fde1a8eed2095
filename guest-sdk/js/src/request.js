// Reads a batch's request. `wit/batch/batch.wit` defines the encoding for interpreters.

export const OBSERVE = 1;
export const PUNCTUATED = 2;
export const PERIODIC = 4;
const HAS_HIGHEST = 8;
export const IN_PROCESSING_TIME = 16;
export const INPUT_ENDED = 32;
export const HAS_RECORDS = 64;

export const HAS_TIMESTAMP = 1;
export const IS_RIGHT = 2;
export const GOES_BY_CLOCK = 4;

const MISSING = 0;
const INTEGER = 4;

export class Request {
  #words;
  #at = 0;

  /**
   * @param {Uint8Array} words
   * @param {string} text
   */
  constructor(words, text) {
    this.#words = new Float64Array(words.slice().buffer);
    this.lines = text.split("\n");
    const [call, options, rows, highest, partition, partitions] = this.#take();
    this.call = call;
    this.options = options;
    this.rows = rows;
    this.highest = options & HAS_HIGHEST ? highest : null;
    this.partition = partition;
    this.partitions = partitions;
    this.flags = this.#column();
    this.scopes = this.#column();
    this.timestamps = this.#column();
    this.watermarks = this.#column();
    this.clocks = this.#column();
    this.records = this.#column();
    this.keys = this.#column();
    this.saved = this.#column();
    this.windows = [this.#column(), this.#column(), this.#column(), this.#column()];
    this.#take();
    /** @type {Record<string, string | number>[]} */
    this.states = JSON.parse(this.lines[this.#take()[0]]);
  }

  #take() {
    const start = this.#at + 1;
    this.#at = start + this.#words[this.#at];
    return this.#words.subarray(start, this.#at);
  }

  /** @returns {Float64Array} */
  #column() {
    const words = this.#take();
    return words.length === 1 ? new Float64Array(this.rows).fill(words[0]) : words;
  }

  /**
   * The next field's value in each row, which is `undefined` where it is missing.
   * @returns {ArrayLike<unknown>}
   */
  takeField() {
    const [tag] = this.#take();
    if (tag === INTEGER) return this.#column();
    const words = this.#take();
    const values = tag === MISSING ? [] : JSON.parse(this.lines[words[0]]);
    if (values.length === this.rows) return values;
    const column = Array(this.rows).fill(undefined);
    for (let at = 0; at < values.length; at++) column[words[at + 1]] = values[at];
    return column;
  }
}
