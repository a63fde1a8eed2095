// Small pieces that several pages share.

import { h } from "./dom.js";
import { withOptions } from "./options.js";
import { isDark, toggleTheme } from "./theme.js";

/** @import { Child, Props } from "./dom.js" */
/** @import { Fault } from "./shapes.js" */

const ICONS = {
  mark: "M5 12a7 7 0 1 0 14 0a7 7 0 1 0-14 0M1 12h22",
  sun: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.4 1.4M17.6 17.6L19 19M5 19l1.4-1.4M17.6 6.4L19 5",
  moon: "M20 14.5A8.5 8.5 0 0 1 9.5 4A8.5 8.5 0 1 0 20 14.5",
  good: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M8 12.5l3 3l5-6",
  warn: "M12 3.5L2.5 20h19zM12 10v4.5M12 17.2v.1",
  info: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 11v5M12 8v.1",
  clock: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3 2",
  upload: "M12 15V4M7 9l5-5l5 5M4 15v5h16v-5",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
};

/** @type {Record<string, string | undefined>} */
const TONES = {
  running: "good",
  active: "good",
  starting: "info",
  draining: "info",
  waiting: "info",
  finished: "info",
  restarting: "warn",
  empty: "warn",
  silent: "warn",
  paused: "warn",
  failed: "bad",
};

/** @type {Record<string, string | undefined>} */
const CAUSES = {
  tenant_ceiling: "Tenant at a ceiling",
  no_file: "No file matches",
  wrong_unit: "Wrong time unit",
  future_timestamp: "Timestamp from the future",
  all_quiet: "All input quiet",
  cpu_share: "At its CPU share",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return h(
    "svg.icon",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    h("path", { d: ICONS[name] }),
  );
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} cause */
export const causeName = (cause) => CAUSES[cause] ?? capital(cause.replaceAll("_", " "));

/** A job's or a partition's. @param {string} state */
export const stateBadge = (state) => h("span.state", { class: TONES[state] }, capital(state));

/** Shows what is between backticks as code. @param {string} text */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", null, part) : part));
}

/** The host's errors are phrases. @param {string} text */
export const sentence = (text) =>
  prose(capital(withOptions(text)) + (/[.?!]$/.test(text) ? "" : "."));

/** @param {string} label @param {() => void} onclick @param {Props} [props] */
export function button(label, onclick, props) {
  return h("button", { type: "button", onclick, ...props }, label);
}

/** @param {keyof typeof ICONS} name @param {string} label @param {() => void} onclick */
export function iconButton(name, label, onclick) {
  return h(
    "button.square",
    { type: "button", "aria-label": label, title: label, onclick },
    icon(name),
  );
}

/**
 * @param {string} label @param {string[]} options @param {string} chosen
 * @param {(option: string) => void} choose
 */
export function chooser(label, options, chosen, choose) {
  const onchange = (/** @type {any} */ event) => choose(event.target.value);
  const each = options.map((name) => h("option", { key: name, selected: name === chosen }, name));
  return h(
    "label.chooser",
    null,
    h("span", null, label),
    h("select", { onchange, "aria-label": label }, each),
  );
}

/** @param {string} title @param {Child} tools @param {Child[]} body */
export function card(title, tools, ...body) {
  const head = h("div.card-head", null, h("h2", null, title), h("div.tools", null, tools));
  return h("section.card", { key: title, "aria-label": title }, head, body);
}

/** @param {Child} title @param {Child[]} more */
export function heading(title, ...more) {
  return h("div.heading", null, h("h1", { tabindex: -1 }, title), more);
}

/** @param {string} title @param {string} help @param {Child} [action] */
export function empty(title, help, action) {
  return h("div.nothing", null, h("strong", null, title), h("p", null, prose(help)), action);
}

export const loading = () => h("p.loading", { role: "status" }, "Loading…");

/**
 * @param {{ message: string, remedy?: string, faults?: Fault[] } | null} failure
 * @param {string | false | null} [more]
 * @param {{ lead?: string, tools?: Child }} [around]
 */
export function failureNotice(failure, more, { lead, tools } = {}) {
  if (!failure) return null;
  const { message, remedy, faults } = failure;
  // A message of several lines has a reason or a remedy on each.
  const [first, ...rest] = message.split("\n");
  const advice = [remedy && sentence(remedy), more].filter(Boolean).map((each) => [" ", each]);
  const cause = faults?.length
    ? faultList(faults)
    : [
        h("p", null, h("strong", null, sentence(first)), !rest.length && advice),
        rest.length > 0 && h("p.lines", null, prose(withOptions(rest.join("\n")))),
        rest.length > 0 && h("p", null, advice),
      ];
  const words = h("div", null, lead && h("p", null, sentence(lead)), cause, tools);
  return h("div.notice.bad", { role: "alert" }, icon("warn"), words);
}

/** @param {Fault[]} faults */
function faultList(faults) {
  /** @param {Fault} fault */
  function item({ line, cause, remedy, excerpt: [before, own, after] }) {
    return h(
      "li",
      null,
      h("p", null, h("strong", null, sentence(`line ${line}: ${cause}`)), " ", sentence(remedy)),
      before + own + after && h("pre", null, before, h("mark", null, own), after),
    );
  }
  return h("ol.faults", { "aria-label": "Faults in the job file" }, faults.map(item));
}

/** @param {[name: string, classes?: string][]} columns @param {Child} rows */
export function table(columns, rows) {
  const heads = columns.map(([name, classes]) => h("th", { scope: "col", class: classes }, name));
  return h("table", null, h("thead", null, h("tr", null, heads)), h("tbody", null, rows));
}

/** The bar at the top, and the page below it. @param {{ links?: Child, account?: Child }} bar @param {Child} page */
export function frame({ links, account }, page) {
  const theme = isDark()
    ? iconButton("sun", "Use the light theme", toggleTheme)
    : iconButton("moon", "Use the dark theme", toggleTheme);
  const brand = h("span.brand", null, icon("mark"), h("span", null, "Plimsoll"));
  const bar = h("div.bar", null, brand, links, h("div.tools", null, account, theme));
  return [h("header.top", null, bar), h("main", null, page)];
}
