// Looks up what a step holds for one key. Each look is in the audit log, so none is repeated unasked.

import { Failure, ask, jobPath, query } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { card, chooser, failureNotice, table } from "./parts.js";

/** @import { Held, KeyState, View } from "./shapes.js" */
/** @typedef {[what: string, value: string]} Row */

const KEYLESS = new Set(["map", "timestamps", "lookup"]);
const MOST_ROWS = 200;
const LONGEST_VALUE = 4000;

/** An identifier of 64 bits would lose its last digits. @type {import("./api.js").Reviver} */
function exactly(_, value, context) {
  const isHuge = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isHuge && context?.source ? /** @type {any} */ (JSON).rawJSON(context.source) : value;
}

/** @param {unknown} value */
const json = (value) => JSON.stringify(value);

/** @param {Held} held @returns {Row[]} */
function rowsOf(held) {
  const { state = {}, timers = [], records = [], accumulators = [] } = held;
  const { result, not_shown = [], rows } = held;
  /** @param {string} what @param {string} value @returns {Row} */
  const row = (what, value) => [what, value];
  return [
    ...(result === undefined ? [] : [row("Result so far", json(result))]),
    ...not_shown.map((name) => row(name, "Its value cannot be shown.")),
    ...(rows === undefined ? [] : [row("Rows", json(rows))]),
    ...accumulators.map((each) => row("Accumulator", json(each))),
    ...Object.entries(state).map(([name, value]) => row(`State ${name}`, json(value))),
    ...timers.map(({ domain, time }) => row(`Timer in ${domain} time`, time)),
    ...records.map(({ side, timestamp, record }) =>
      row(
        `Record${side ? ` on the ${side}` : ""}${timestamp ? ` at ${timestamp}` : ""}`,
        json(record),
      ),
    ),
  ];
}

/** @param {KeyState} found @returns {Row[]} */
function allRows(found) {
  const { windows, passed = [], fires_after, expires_at } = found;
  const ofWindows = windows.flatMap((window) => {
    const name = window.start ? `Window from ${window.start} to ${window.end}` : "Window";
    return rowsOf(window).map(([what, value]) => [`${name}\n${what}`, value]);
  });
  return /** @type {Row[]} */ ([
    ...(fires_after === undefined ? [] : [["Fires after", plural(fires_after, "more record")]]),
    ...(expires_at ? [["Expires", expires_at]] : []),
    ...rowsOf(found),
    ...ofWindows,
    ...passed.map((time) => ["A record passed", time]),
  ]);
}

/** @param {KeyState} found */
function answer(found) {
  const rows = allRows(found);
  const isCut = rows.length > MOST_ROWS || rows.some(([, value]) => value.length > LONGEST_VALUE);
  const facts = [
    `Step ${found.step} holds ${found.found ? "this" : "nothing"} for the key ${json(found.key)}.`,
    found.checkpoint_at && `It is from the checkpoint of ${found.checkpoint_at}.`,
    found.watermark && `The step's watermark is ${found.watermark}.`,
    (isCut || found.truncated) && "The key holds more than is shown.",
  ];
  const shown = rows
    .slice(0, MOST_ROWS)
    .map(([what, value]) =>
      h(
        "tr",
        null,
        h("th", { scope: "row" }, what),
        h("td.mono", null, value.slice(0, LONGEST_VALUE)),
      ),
    );
  const list = table([["What"], ["Value"]], shown);
  return [
    rows.length > 0 &&
      h("div.scroll.held", { tabindex: 0, role: "group", "aria-label": "What it holds" }, list),
    h("p.card-foot.quiet.files", { role: "status" }, facts.filter(Boolean).join(" ")),
  ];
}

export class KeyCard {
  #step = "";
  #key = "";
  #looks = 0;
  /** @type {KeyState | Failure | null} */
  #outcome = null;

  /** @param {string} job @param {string | null} tenant @param {() => void} draw */
  constructor(job, tenant, draw) {
    this.job = job;
    this.tenant = tenant;
    this.draw = draw;
  }

  /** @param {string} step */
  async #lookUp(step) {
    const look = ++this.#looks;
    const path = `${jobPath(this.job)}/steps/${encodeURIComponent(step)}/state`;
    const asked = ask(
      "GET",
      path + query({ key: this.#key, tenant: this.tenant }),
      undefined,
      exactly,
    );
    const outcome = await asked.catch(Failure.of);
    if (look === this.#looks) this.#outcome = outcome;
    this.draw();
  }

  /** @param {View} view */
  sketch({ nodes }) {
    const keyed = nodes.filter(({ role, type }) => role === "step" && !KEYLESS.has(type));
    const steps = keyed.map(({ name }) => name);
    if (!steps.length) return null;
    const step = steps.includes(this.#step) ? this.#step : steps[0];
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#lookUp(step);
    };
    const choose = (/** @type {string} */ name) => {
      this.#step = name;
      this.draw();
    };
    const input = h("input", {
      type: "text",
      "aria-label": "Key",
      placeholder: 'alice, 42 or ["a",1]',
      autocomplete: "off",
      spellcheck: "false",
      oninput: (/** @type {any} */ event) => (this.#key = event.target.value),
    });
    const tools = [chooser("In", steps, step, choose), input, h("button", null, "Look up")];
    const outcome = this.#outcome;
    const body =
      outcome instanceof Failure
        ? h("div.card-foot", null, failureNotice(outcome))
        : outcome && answer(outcome);
    return card("A key's state", h("form.tools", { onsubmit }, tools), body);
  }
}
