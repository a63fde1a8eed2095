import assert from "node:assert/strict";
import test from "node:test";

import { Harness } from "plimsoll/testing";

import guest from "./guest.js";

test("a window fires when hot and at its end", () => {
  const harness = new Harness(guest);
  assert.deepEqual(harness.feed({ celsius: 20 }, { key: "a", window: [0, 60_000] }), ["continue"]);
  assert.deepEqual(harness.feed({ celsius: 45 }, { key: "a", window: [0, 60_000] }), ["fire"]);
  assert.deepEqual(harness.finish(), ["fire"]);
});
