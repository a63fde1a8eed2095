import assert from "node:assert/strict";
import test from "node:test";

import { Harness } from "plimsoll/testing";

import guest from "./guest.js";

test("a reading is hot, mild or not known", () => {
  const harness = new Harness(guest, { hot_above: 25 });
  assert.equal(harness.evaluate(25.5), "hot");
  assert.equal(harness.evaluate(25), "mild");
  assert.equal(harness.evaluate(null), null);
});
