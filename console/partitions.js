// Each partition's watermark, and how far it trails the foremost.

import { h } from "./dom.js";
import { ago, count, duration, exact, moment, plural } from "./format.js";
import { card, stateBadge, table } from "./parts.js";

/** @import { Partition, View } from "./shapes.js" */

/** @param {View} view */
export function partitions({ partitions, partition_count, now, is_live }) {
  if (!partitions.length) return null;
  /** Watermarks of different steps need not be alike. @type {Map<string, number>} */
  const foremost = new Map();
  for (const { step, watermark } of partitions) {
    if (watermark !== null)
      foremost.set(step, Math.max(watermark, foremost.get(step) ?? watermark));
  }
  /** @param {Partition} partition */
  const gap = ({ step, state, watermark }) =>
    watermark === null || state === "ended" ? 0 : (foremost.get(step) ?? watermark) - watermark;
  const widest = Math.max(...partitions.map(gap));
  const hasSteps = partitions.some(({ step }) => step !== partitions[0].step);
  /** @param {number | null} time @param {string} otherwise */
  const timeOr = (time, otherwise) =>
    time === null
      ? h("span.quiet", null, otherwise)
      : h("span", { title: exact(time) }, moment(time, is_live ? now : undefined));

  /** @param {Partition} partition */
  function row(partition) {
    const { name, step, state, watermark, highest, records, last_record_at, holds_back } =
      partition;
    const trails = gap(partition);
    const bar = h("div.meter", { class: holds_back && "warn", vars: { share: trails / widest } });
    return h(
      "tr",
      { key: `${step} ${name}` },
      h(
        "th",
        { scope: "row" },
        name,
        hasSteps && h("span.quiet", null, ` in ${step}`),
        holds_back && partitions.length > 1 && [" ", h("span.tag", null, "Holds time back")],
      ),
      h("td", null, stateBadge(state)),
      h("td", null, timeOr(watermark, state === "ended" ? "Final" : "None yet")),
      widest > 0 && h("td.wide", null, trails > 0 && h("div.trail", null, bar, duration(trails))),
      h("td.wide", null, timeOr(highest, "–")),
      h("td.number.wide", null, count(records)),
      is_live &&
        h("td.number.wide", null, last_record_at === null ? "–" : ago(last_record_at, now)),
    );
  }

  /** @type {([string, string?] | false)[]} */
  const columns = [
    ["Partition"],
    ["State"],
    ["Watermark"],
    widest > 0 && ["Behind the foremost", "wide"],
    ["Highest timestamp", "wide"],
    ["Records", "number wide"],
    is_live && ["Last record", "number wide"],
  ];
  const extent =
    partition_count > partitions.length
      ? `The ${count(partitions.length)} furthest behind, of ${count(partition_count)}`
      : plural(partition_count, "partition");
  const list = table(
    columns.filter((column) => column !== false),
    partitions.map(row),
  );
  return card(
    "Partitions",
    h("span.quiet", null, extent),
    h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Watermarks by partition" }, list),
  );
}
