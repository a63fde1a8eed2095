// The picture that explains event time, with its legend, its controls and the same in words.

import { h } from "./dom.js";
import { baseName, date, exact, moment, plural } from "./format.js";
import { LINE_COLOURS } from "./paint.js";
import { button, card, chooser, empty, iconButton } from "./parts.js";
import { Plot } from "./plot.js";
import { arrivals, sceneOf } from "./scene.js";

/** @import { Scene } from "./scene.js" */
/** @import { Pair, Picture, View } from "./shapes.js" */

const TITLE = "Event time";

export class PictureCard {
  /** The one that the user chose. @type {string | null} */
  step = null;
  /** Without an `end`, it follows the newest arrivals. @type {{ width: number, end: number | null } | null} */
  #zoom = null;
  #keepsStrays = false;
  /** @type {Plot | null} */
  #plot = null;
  /** The span of all arrivals, and the part of it that is shown. @type {Record<"all" | "shown", Pair>} */
  #spans = { all: [0, 0], shown: [0, 0] };

  /** @param {() => void} draw @param {(() => void) | null} refresh */
  constructor(draw, refresh) {
    this.draw = draw;
    this.refresh = refresh;
  }

  close() {
    this.#plot?.close();
  }

  /** @param {View} view */
  sketch(view) {
    // A new version may not have it.
    if (this.step && !view.pictured.includes(this.step)) this.step = null;
    const step = this.step ?? view.pictured[0];
    if (!step) {
      const help =
        "A running job has one for each step that gives records timestamps, or acts on them.";
      return card(TITLE, null, empty("No picture to show", help));
    }
    const steps = chooser("Step", view.pictured, step, (name) => this.#choose(name));
    // The last step's stays until the host has sent the new one, so that the page does not jump.
    const picture = view.pictures.find((each) => each.step === step) ?? view.pictures[0];
    const isTicking = picture?.arrival === "clock" && view.state === "running";
    const all = picture && arrivals(picture, isTicking ? view.now : null);
    if (!all) {
      const help = "Each record appears here as it arrives, at the height of its timestamp.";
      return card(TITLE, [steps], empty("No records to show", help));
    }

    const { width, end } = this.#zoom ?? { width: Infinity, end: null };
    const last = Math.min(Math.max(end ?? Infinity, all[0] + width), all[1]);
    this.#spans = { all, shown: [Math.max(last - width, all[0]), last] };
    const scene = sceneOf(picture, this.#spans.shown, this.#keepsStrays);
    this.#plot ??= new Plot(scene, ([from, to]) => this.#zoomTo(to - from, to));
    this.#plot.show(scene);

    const tools = [
      steps,
      iconButton("minus", "Zoom out", () => this.#scale(2)),
      iconButton("plus", "Zoom in", () => this.#scale(0.5)),
    ];
    const drawing = {
      role: "img",
      "aria-label": inWords(scene.picture),
      tabindex: 0,
      onkeydown: this.#onKey,
    };
    const figure = h(
      "figure.picture",
      null,
      h(
        "div.picture-head",
        null,
        h("span.axis", null, `↑ Event time, ${days(scene.times)}`),
        legend(picture),
      ),
      h("div", drawing, this.#plot.element),
      h("div.axis.across", null, `${arrivalName(picture, this.#spans.shown)} →`),
      h(
        "figcaption",
        null,
        h("p", null, howToRead(picture)),
        this.#strayNote(scene),
        this.#zoomNote(),
      ),
    );
    return card(TITLE, tools, figure);
  }

  /** @param {Scene} scene */
  #strayNote({ strays, y, picture }) {
    const toggle = () => {
      this.#keepsStrays = !this.#keepsStrays;
      this.draw();
    };
    const watermarks = picture.watermarks.flatMap(({ points }) =>
      points.slice(-1).map(([, time]) => time),
    );
    const lost = watermarks.filter((time) => time < y[0] || time > y[1]);
    const far = [...strays, ...lost].toSorted((a, b) => Math.abs(b - y[0]) - Math.abs(a - y[0]));
    if (!far.length && !this.#keepsStrays) return null;
    const what = [strays.length && plural(strays.length, "record"), lost.length && "the watermark"];
    const text = far.length
      ? `Off the scale, as far as ${moment(far[0])}: ${what.filter(Boolean).join(" and ")}. `
      : "The scale takes in every timestamp. ";
    return h(
      "p.aside",
      null,
      text,
      button(far.length ? "Widen the scale" : "Fit it to most", toggle, { class: "link" }),
    );
  }

  #zoomNote() {
    const reset = button("Show all", () => this.#zoomTo(Infinity, Infinity), { class: "link" });
    return (
      this.#zoom &&
      h("p.aside", null, "Zoomed in. With the picture in focus, the arrow keys move it. ", reset)
    );
  }

  /** @param {string} step */
  #choose(step) {
    this.step = step;
    this.#zoom = null;
    this.#keepsStrays = false;
    this.refresh?.();
    this.draw();
  }

  /** @param {number} width @param {number} end */
  #zoomTo(width, end) {
    const [first, last] = this.#spans.all;
    this.#zoom =
      width < last - first ? { width: Math.max(width, 2), end: end < last ? end : null } : null;
    this.draw();
  }

  /** @param {number} factor */
  #scale(factor) {
    const [from, to] = this.#spans.shown;
    const width = (to - from) * factor;
    this.#zoomTo(width, this.#zoom?.end == null ? Infinity : (from + to + width) / 2);
  }

  #onKey = (/** @type {KeyboardEvent} */ event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || !this.#zoom || event.altKey) return;
    event.preventDefault();
    this.#zoomTo(this.#zoom.width, this.#spans.shown[1] + (direction * this.#zoom.width) / 4);
  };
}

/** @param {Pair} span */
const days = (span) => `${[...new Set(span.map(date))].join(" to ")} UTC`;

/** @param {Picture} picture @param {Pair} span */
function arrivalName({ arrival }, span) {
  if (arrival === "order") return "Order of arrival";
  return `${arrival === "replay" ? "Recorded arrival" : "Arrival"}, ${days(span)}`;
}

/** @param {Picture} picture */
function legend({ watermarks, windows, fired, needs, is_sample }) {
  /** @param {string} shape @param {string} name @param {number} [index] */
  const key = (shape, name, index = 0) =>
    h(
      "li",
      null,
      h(`span.key.${shape}`, { vars: { line: `var(--line-${index % LINE_COLOURS})` } }),
      name,
    );
  const paths = watermarks.map(({ partition }) => partition ?? "");
  const names = new Set(paths.map(baseName)).size === paths.length ? paths.map(baseName) : paths;
  return h(
    "ul.legend",
    { "aria-label": "Legend" },
    key("dot", is_sample ? "Record (sampled)" : "Record"),
    key("cross", "Late"),
    names.map((name, index) =>
      key("stroke", names.length > 1 ? `Watermark of ${name}` : "Watermark", index),
    ),
    windows.length > 0 && key("band", "Window"),
    fired.length > 0 && key("diamond", "Fired"),
    needs !== null && key("dashes", "Next to fire"),
  );
}

/** @param {Picture} picture */
function howToRead({ watermarks, windows, fired, needs }) {
  const start = "Records arrive from left to right, each at the height of its timestamp";
  if (!watermarks.length && needs !== null) {
    return `${start}; nothing fires until there is a watermark, and this step has none yet.`;
  }
  if (windows.length) {
    return `${start}; a window fires when the watermark reaches its top, and what lands in it after it has closed is late.`;
  }
  return fired.length || needs !== null
    ? `${start}; a window or a timer fires when the watermark reaches its time.`
    : `${start}; the watermark is the promise that none will land on or below it.`;
}

/** @param {Picture} picture */
function inWords({ step, on_time, late, fired, watermarks, needs, is_sample }) {
  const latest = watermarks.flatMap(({ points }) => points.slice(-1).map(([, time]) => time));
  const marks = `${plural(on_time.length, "record")} on time, ${late.length} late, ${plural(fired.length, "firing")}`;
  return [
    `Event time against arrival in ${step}${is_sample ? ", sampled" : ""}: ${marks}.`,
    latest.length
      ? `The watermark has reached ${exact(Math.min(...latest))} UTC.`
      : "There is no watermark.",
    needs === null ? "" : `The next to fire needs ${exact(needs)} UTC.`,
  ]
    .join(" ")
    .trim();
}
