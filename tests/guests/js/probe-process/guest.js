// Counts each key's records, sets and deletes the timers that they list, and reports every event.

import { defineProcess, ValueState } from "plimsoll";

const COUNT = new ValueState("count");
// How many more event-time timers to set, each from the one before.
const CHAIN = new ValueState("chain");
const CHAIN_STEP = 10;

// No JavaScript number is exactly the final watermark.
const exact = (time) => (time === 2 ** 63 ? JSON.rawJSON("9223372036854775807") : time);

function report(on, ts, count, context) {
  context.emit({ on, key: context.key, ts, watermark: exact(context.watermarkMs), count });
}

export default defineProcess({
  recordFields: ["chain", "del", "set", "pdel", "pset", "side", "clear"],

  onRecord(script, context) {
    const count = (COUNT.get() ?? 0) + 1;
    COUNT.set(count);
    if (script.chain !== undefined) CHAIN.set(script.chain);
    script.del?.forEach((time) => context.deleteTimer(time));
    script.set?.forEach((time) => context.registerTimer(time));
    script.pdel?.forEach((time) => context.deleteTimer(time, "processing"));
    script.pset?.forEach((time) => context.registerTimer(time, "processing"));
    report("record", context.timestampMs, count, context);
    if (script.side) context.emitTo("side", context.raw);
    if (script.clear) context.clearState();
  },

  onTimer({ timeMs, domain }, context) {
    report(domain === "event" ? "timer" : "ptimer", timeMs, COUNT.get() ?? 0, context);
    const chain = CHAIN.get() ?? 0;
    if (domain === "event" && chain > 0) {
      CHAIN.set(chain - 1);
      context.registerTimer(timeMs + CHAIN_STEP);
    }
  },
});
