// Results, late records, bad records and the log, the newest first.

import { h } from "./dom.js";
import { moment, short } from "./format.js";
import { button, card, chooser, empty, prose } from "./parts.js";

/** @import { Feeds, Item, View } from "./shapes.js" */

/** @type {{ feed: keyof Feeds, name: string, total?: "written" | "late" | "bad", none: [string, string] }[]} */
const TABS = [
  {
    feed: "results",
    name: "Results",
    total: "written",
    none: ["No results to show", "What the job writes to its sinks appears here."],
  },
  {
    feed: "late",
    name: "Late",
    total: "late",
    none: [
      "No late records to show",
      "A record is late if the watermark had closed its windows when it came.",
    ],
  },
  {
    feed: "bad",
    name: "Bad",
    total: "bad",
    none: [
      "No bad records to show",
      "A record is bad if a step cannot read it, or a guest fails on it.",
    ],
  },
  {
    feed: "log",
    name: "Log",
    none: ["Nothing in the log", "What guests print appears here, with the job's warnings."],
  },
];

/** No step can have this name. */
const ALL = "All of them";

export class FeedsCard {
  #chosen = 0;
  /** The one step or sink to show. */
  #origin = ALL;
  /** What was there when the user paused. @type {Feeds | null} */
  #held = null;

  /** @param {() => void} draw @param {boolean} canPause */
  constructor(draw, canPause) {
    this.draw = draw;
    this.canPause = canPause;
  }

  /** @param {View} view */
  sketch(view) {
    const { feed, none } = TABS[this.#chosen];
    const all = (this.#held ?? view.feeds)[feed].toReversed();
    const items = all.filter(({ from }) => this.#origin === ALL || from === this.#origin);
    const origins = new Set([ALL, ...all.map(({ from }) => from).toSorted(), this.#origin]);
    const narrow = (/** @type {string} */ origin) => {
      this.#origin = origin;
      this.draw();
    };
    const toggle = () => {
      this.#held = this.#held ? null : view.feeds;
      this.draw();
    };
    const tabs = TABS.map(({ feed, name, total }, index) => {
      const isChosen = index === this.#chosen;
      const props = {
        type: "button",
        role: "tab",
        id: `tab-${feed}`,
        "aria-selected": isChosen,
        "aria-controls": "feed",
        tabindex: isChosen ? 0 : -1,
        onclick: () => this.#choose(index),
      };
      return h("button", props, name, total && [" ", h("span.tally", null, short(view[total]))]);
    });
    const tools = [
      (origins.size > 2 || this.#origin !== ALL) &&
        chooser("From", [...origins], this.#origin, narrow),
      h("div.segments", { role: "tablist", "aria-label": "Feed", onkeydown: this.#onKey }, tabs),
      this.canPause &&
        button(this.#held ? "Resume" : "Pause", toggle, { class: this.#held && "primary" }),
    ];
    const panel = {
      key: feed,
      id: "feed",
      role: "tabpanel",
      "aria-labelledby": `tab-${feed}`,
      tabindex: 0,
    };
    const list = h(
      "ol.feed",
      null,
      items.map((item) => entry(item, view.now)),
    );
    return card(
      "Newest records",
      tools,
      h("div.scroll", panel, items.length ? list : empty(...none)),
    );
  }

  /** @param {number} index */
  #choose(index) {
    this.#chosen = (index + TABS.length) % TABS.length;
    this.#origin = ALL;
    this.draw();
    document.getElementById(`tab-${TABS[this.#chosen].feed}`)?.focus();
  }

  #onKey = (/** @type {KeyboardEvent} */ event) => {
    const index = { ArrowLeft: this.#chosen - 1, ArrowRight: this.#chosen + 1, Home: 0, End: -1 }[
      event.key
    ];
    if (index === undefined) return;
    event.preventDefault();
    this.#choose(index);
  };
}

/** @param {Item} item @param {number} now */
function entry({ id, at, from, text, note }, now) {
  const when = at !== null && h("span.when", null, moment(at, now));
  const origin = from && h("span.origin", null, from);
  const content = h(
    "div",
    null,
    text && h("pre", null, text),
    note && h("p.help", null, prose(note)),
  );
  return h("li", { key: `${from} ${id}` }, when, origin, content);
}
