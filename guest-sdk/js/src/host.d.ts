import type { Origin } from "../index.js";

/** A record or a stored value. Text stands for its UTF-8. */
export type Payload = string | Uint8Array;

/** One ordered map. */
export interface Store {
  get(name: string): string | undefined;
  put(name: string, value: string): void;
  delete(name: string): void;
  /** Every entry whose name starts with `prefix`, which ends in a zero byte. */
  scan(prefix: string): [string, string][];
}

/**
 * What a function can ask of its surroundings: the host's imports, a batch, or a test. It follows
 * `wit/guest/imports.wit`. A domain is 0 for event time and 1 for processing time.
 */
export interface Host extends Store {
  broadcast: Store;
  /** Only a batch has these. `getValue` may give an integer in place of its digits. */
  record?(): string;
  getValue?(name: string): string | number | undefined;
  putInteger?(name: string, value: number): void;
  key(): string | null;
  timestamp(): number | null;
  watermark(): number | null;
  now(): number;
  origin(): Origin | null;
  clear(): void;
  stateVersion(): number;
  registerTimer(domain: number, time: number): void;
  deleteTimer(domain: number, time: number): void;
  emit(record: Payload): void;
  emitKeyed(key: string, record: Payload): void;
  emitTo(tag: string, record: Payload): void;
  log(message: string): void;
  /** The kind is 0 for a counter, 1 for a gauge and 2 for a histogram. */
  metric(kind: number, name: string, value: number): void;
}

export interface SourceHost extends Host {
  collect(record: Payload, time: number | null): void;
  emitWatermark(time: number): void;
}
