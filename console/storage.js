// Where a running job's state is, and what its last checkpoint has cost.

import { h } from "./dom.js";
import { SECOND, bytes, duration, percent } from "./format.js";
import { card, table } from "./parts.js";

/** @import { View } from "./shapes.js" */

/** @type {[string, string?][]} */
const COLUMNS = [["Memory"], ["Disk"], ["Hit rate"], ["Last checkpoint"]];

/** @param {View} view */
export function storage({ storage, state_bytes }) {
  if (!storage || state_bytes === 0) return null;
  const { memory_bytes, disk_bytes, hit_rate, checkpoint } = storage;
  const cost =
    checkpoint &&
    `${bytes(checkpoint.bytes)}, of which ${bytes(checkpoint.written_bytes)} new, in ${duration(checkpoint.seconds * SECOND)}`;
  const cells = [
    bytes(memory_bytes),
    bytes(disk_bytes),
    hit_rate === null ? "–" : percent(hit_rate),
    cost ?? "–",
  ];
  const row = h("tr", null, ...cells.map((text) => h("td", null, text)));
  return card("Storage", null, table(COLUMNS, [row]));
}
