import { Failure } from "./api.js";

/**
 * Keeps an answer fresh. It has one request under way at most, and none while the tab is hidden.
 * @template T
 */
export class Poll {
  /** The newest answer, which outlasts a failure. @type {T | null} */
  answer = null;
  /** Of the newest request. @type {Failure | null} */
  failure = null;
  #timer = 0;
  #isAsking = false;
  #isWanted = false;
  #isStopped = false;

  /** @param {number} interval @param {() => Promise<T>} load @param {() => void} changed */
  constructor(interval, load, changed) {
    this.interval = interval;
    this.load = load;
    this.changed = changed;
    document.addEventListener("visibilitychange", this.refresh);
    queueMicrotask(this.refresh);
  }

  refresh = async () => {
    clearTimeout(this.#timer);
    this.#isWanted = this.#isAsking;
    if (this.#isAsking || this.#isStopped || document.hidden) return;
    this.#isAsking = true;
    try {
      this.answer = await this.load();
      this.failure = null;
    } catch (error) {
      this.failure = Failure.of(error);
    }
    this.#isAsking = false;
    if (this.#isStopped) return;
    this.#timer = setTimeout(this.refresh, this.#isWanted ? 0 : this.interval);
    this.changed();
  };

  stop() {
    this.#isStopped = true;
    clearTimeout(this.#timer);
    document.removeEventListener("visibilitychange", this.refresh);
  }
}
