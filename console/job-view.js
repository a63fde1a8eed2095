// All that is shown of one job, in the console and in a report.

import { diagnosis } from "./diagnosis.js";
import { h } from "./dom.js";
import { FeedsCard } from "./feeds.js";
import { bytes, count, date, exact, lag, percent, rate, short } from "./format.js";
import { graph } from "./graph.js";
import { partitions } from "./partitions.js";
import { PictureCard } from "./picture.js";
import { storage } from "./storage.js";
import { versions } from "./versions.js";

/** @import { View } from "./shapes.js" */

export class JobView {
  /** @param {() => void} draw @param {(() => void) | null} refresh A report has no host to ask. */
  constructor(draw, refresh) {
    this.picture = new PictureCard(draw, refresh);
    this.feeds = new FeedsCard(draw, refresh !== null);
  }

  /** The one whose picture was asked for. */
  get step() {
    return this.picture.step;
  }

  /** @param {View} view @param {boolean} [isReadOnly] Whether a host's buttons are withheld. */
  sketch(view, isReadOnly) {
    return [
      figures(view),
      diagnosis(view, isReadOnly),
      this.picture.sketch(view),
      graph(view),
      partitions(view),
      storage(view),
      this.feeds.sketch(view),
      versions(view),
    ];
  }

  close() {
    this.picture.close();
  }
}

/** @param {View} view */
function figures(view) {
  /** @param {string} name @param {string} value @param {string} note @param {string} [title] */
  const figure = (name, value, note, title) =>
    h(
      "div",
      null,
      h("dt", null, name),
      h("dd", null, h("strong", { title }, value), h("span", null, note)),
    );
  /** @param {string} name @param {number} value @param {string} note */
  const counter = (name, value, note) =>
    figure(name, value < 1e7 ? count(value) : short(value), note, count(value));
  const pace = (/** @type {number} */ value) =>
    rate(value) + (view.state === "finished" && !view.is_live ? " on average" : "");
  return h(
    "dl.card.figures",
    null,
    counter("Read", view.read, pace(view.read_rate)),
    counter("Written", view.written, pace(view.written_rate)),
    counter("Late", view.late, share(view, "late")),
    counter("Bad", view.bad, share(view, "bad")),
    figure(...lowestWatermark(view)),
    figure("State", bytes(view.state_bytes), "estimated"),
  );
}

/**
 * One record can be set aside by several steps, or become several records first. The share is then
 * that of one step, the highest.
 * @param {View} view @param {"late" | "bad"} kind
 */
function share({ nodes, read }, kind) {
  const steps = nodes.flatMap(({ name, counts }) =>
    counts?.[kind]
      ? [{ name, part: counts[kind], whole: Math.max(counts.taken, counts[kind]) }]
      : [],
  );
  const [worst, another] = steps.toSorted((a, b) => b.part / b.whole - a.part / a.whole);
  if (!worst) return "none";
  if (!another && worst.whole <= read) return `${percent(worst.part / read)} of those read`;
  return `${percent(worst.part / worst.whole)} of those in ${worst.name}`;
}

/** @param {View} view @returns {[name: string, value: string, note: string, title?: string]} */
function lowestWatermark({ nodes, is_live, now }) {
  const name = "Watermark";
  const known = nodes.flatMap(({ watermark }) => watermark ?? []);
  if (!known.length) {
    const hasEnded = nodes.some((node) => node.has_ended);
    return hasEnded ? [name, "Final", "the input has ended"] : [name, "–", "none yet"];
  }
  const lowest = Math.min(...known);
  return [
    date(lowest) === date(now) ? name : `${name}, ${date(lowest)}`,
    exact(lowest, 11, 19),
    is_live ? lag(lowest, now) : "UTC",
    `${exact(lowest)} UTC`,
  ];
}
