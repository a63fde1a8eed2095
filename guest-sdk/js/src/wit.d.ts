// The imports of `wit/guest`, as componentize-qjs presents them.

declare module "plimsoll:guest/event@1.0.0" {
  const event: {
    key(): string | null;
    time(): bigint | null;
    watermark(): bigint | null;
    now(): bigint;
  };
  export default event;
}

declare module "plimsoll:guest/origin@1.0.0" {
  const origin: {
    source(): string | null;
    partition(): string | null;
    offset(): bigint | null;
    headers(): [string, Uint8Array][];
  };
  export default origin;
}

declare module "plimsoll:guest/state@1.0.0" {
  const state: {
    get(name: Uint8Array): Uint8Array | null;
    put(name: Uint8Array, value: Uint8Array): void;
    delete(name: Uint8Array): void;
    clear(): void;
    scan(start: Uint8Array, end: Uint8Array | null, limit: number): [Uint8Array, Uint8Array][];
    version(): number;
  };
  export default state;
}

declare module "plimsoll:guest/broadcast-state@1.0.0" {
  import state from "plimsoll:guest/state@1.0.0";

  const broadcastState: Omit<typeof state, "clear" | "version">;
  export default broadcastState;
}

declare module "plimsoll:guest/metrics@1.0.0" {
  const metrics: Record<"count" | "set" | "observe", (name: string, value: number) => void>;
  export default metrics;
}

declare module "plimsoll:guest/timers@1.0.0" {
  const timers: {
    register(domain: string, time: bigint): void;
    delete(domain: string, time: bigint): void;
  };
  export default timers;
}

declare module "plimsoll:guest/output@1.0.0" {
  const output: {
    emit(data: Uint8Array): void;
    emitKeyed(key: string, data: Uint8Array): void;
    emitTo(tag: string, data: Uint8Array): void;
  };
  export default output;
}

declare module "plimsoll:guest/collector@1.0.0" {
  const collector: {
    collect(data: Uint8Array, time: bigint | null): void;
    emitWatermark(time: bigint): void;
  };
  export default collector;
}

declare module "plimsoll:guest/diagnostics@1.0.0" {
  const diagnostics: { log(message: string): void };
  export default diagnostics;
}

/** The author's module, under the name that the build gives it. */
declare module "plimsoll-guest" {}
