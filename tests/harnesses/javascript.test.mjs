import assert from "node:assert/strict";
import test from "node:test";

import {
  BroadcastState,
  defineProcess,
  defineScalar,
  ListState,
  ValueState,
} from "../../guest-sdk/js/src/index.js";
import { Harness } from "../../guest-sdk/js/src/testing.js";

const notes = new ListState("notes");

const reminders = defineProcess({
  onRecord({ note, at, domain }, context) {
    notes.push(note);
    context.registerTimer(at, domain);
    context.emitTo("seen", context.raw);
    if (note === "bad") throw new Error("bad");
  },
  onTimer(timer, context) {
    context.emit(`${context.key} ${timer.timeMs} ${[...notes]} ${timer.inputEnded}`);
  },
});

test("timers fire by time and key, and a failure has no effects", () => {
  const harness = new Harness(reminders);
  harness.feed({ note: "x", at: 5 }, { key: "b" });
  harness.feed({ note: "y", at: 5 }, { key: "a" });
  harness.feed({ note: "z", at: 9 }, { key: "a" });
  harness.feed({ note: "p", at: 7, domain: "processing" }, { key: "c" });
  assert.throws(() => harness.feed({ note: "bad", at: 1 }, { key: "a" }), /bad/);
  assert.equal(harness.emitted.map(({ tag }) => tag).join(), "seen,seen,seen,seen");
  assert.deepEqual(harness.advanceWatermark(8), ["a 5 y,z false", "b 5 x false"]);
  assert.deepEqual(harness.advanceClock(7), ["c 7 p false"]);
  assert.deepEqual(harness.finish(), ["a 9 y,z true"]);
});

const feeding = (onRecord) => () => new Harness(defineProcess({ onRecord })).feed({});

test("what would come back changed, or go nowhere, is refused", () => {
  for (const lossy of [new Date(0), [{ a: new Uint8Array(1) }], { a: [NaN] }, new Set()]) {
    assert.throws(
      feeding(() => new ValueState("v").set(lossy)),
      /cannot hold/,
    );
  }
  assert.throws(
    feeding((_, context) => context.emit({ a: new Map() })),
    /written as {}/,
  );
  assert.throws(
    feeding((record) => record),
    /goes nowhere/,
  );
  assert.throws(
    feeding((_, context) => context.registerTimer("2025-02-31T00:00:00Z")),
    /not a time/,
  );
  feeding((_, context) => context.registerTimer("2024-02-29T23:00:00-05:00"))();
});

test("a scalar keeps the digits of large integers", () => {
  const echo = new Harness(defineScalar((...values) => values));
  const values = [-(2n ** 63n), { 'a"': [2n ** 53n + 1n] }, '\\"12345678901234567', 1 / 3, null];
  assert.deepEqual(echo.evaluate(...values), values);
});

test("a scalar's parameters are checked and converted", () => {
  const parameters = ["number", "bigint", "date"];
  const evaluate = (number, big, date) => [number / 2 ** 60, big + 1n, date?.getTime() ?? null];
  const harness = new Harness(defineScalar({ parameters, evaluate }));
  assert.deepEqual(harness.evaluate(2n ** 61n, 1, "1970-01-02"), [2, 2, 86_400_000]);
  assert.deepEqual(harness.evaluate(0, 0, null), [0, 1, null]);
  assert.throws(() => harness.evaluate(1, 2, 3, 4), /takes 3 arguments, but was given 4/);
  assert.throws(() => harness.evaluate(1, 2.5, 3), /argument 2: expected bigint, but found 2.5/);
  assert.throws(() => new Harness(defineScalar((x) => x)).evaluate(), /takes 1 argument,/);
  assert.throws(() => new Harness(defineScalar({ parameters: ["int"], evaluate })), /none of/);
});

test("a scalar's result must be one that JSON has", () => {
  for (const wrong of [undefined, NaN, { a: [Infinity] }, new Date(NaN), new Map()]) {
    assert.throws(() => new Harness(defineScalar(() => wrong)).evaluate(), TypeError);
  }
});

test("state, timers and metrics can be read, and all keys see a broadcast", () => {
  const prices = new BroadcastState("prices");
  const total = new ValueState("total");
  const priced = defineProcess({
    onRecord({ item }, context) {
      total.set((total.get() ?? 0) + prices.get(item));
      context.registerTimer(total.get());
      context.count("items");
    },
    onTimer: () => total.clear(),
    onBroadcast([item, price]) {
      prices.set(item, price);
      if (price < 0) throw new Error("negative");
    },
  });
  const harness = new Harness(priced);
  harness.broadcast(["tea", 3]);
  assert.throws(() => harness.broadcast(["tea", -1]), /negative/);
  for (const key of "aab") harness.feed({ item: "tea" }, { key });
  const totals = [..."abc"].map((key) => harness.inspect(key, () => total.get()));
  assert.deepEqual(totals, [6, 3, undefined]);
  assert.deepEqual(harness.timers("a").map(Number), [3, 6]);
  assert.equal(harness.metrics.join(" "), "items,1 items,1 items,1");
});
