// tests/languages/batches.rs says what these functions do.

import { defineExtractor, defineMap, defineScalar, defineSource } from "plimsoll";

const recordFields = ["whole", "part", "word", "flag", "items", "single"];

export const Typed = defineMap({
  recordFields,
  map({ whole = null, part = 0, word = "", flag = false, items = [], single = 0 }, context) {
    if (word === "raw") return context.emit(context.raw);
    const total = items.reduce((sum, item) => sum + item, 0);
    context.emit([whole, Math.trunc((part + single) * 1000), word, flag, total]);
  },
});

export const polling = defineSource({
  poll(position, context) {
    const polls = position ?? 0;
    for (let number = polls * 10; number < (polls + 1) * 10; number++) {
      context.collect(number, number % 2 ? null : number);
    }
    context.emitWatermark(polls);
    if (polls === 99) context.end();
    return polls + 1;
  },
});

export const Doubling = defineMap({
  recordFields,
  mapBatch: (batch) => batch.records.map(({ whole }) => (whole % 2 ? { ts: whole * 2 } : null)),
});

export const stamping = defineExtractor({
  recordFields: ["ts"],
  timestampBatch: (batch) => batch.column("ts").map((ts) => ts + 1),
  watermarkAfter: ({ ts }) => (ts % 100 === 2 ? ts : null),
});

export const adding = defineScalar({
  evaluateBatch: (lefts, rights) => lefts.map((left, at) => left + rights[at]),
});
