// The answer to "why has my window not fired?": what is wrong, and then what is waiting.

import { h } from "./dom.js";
import { moment } from "./format.js";
import { causeName, icon, prose } from "./parts.js";

/** @import { Finding, View } from "./shapes.js" */

/** @param {View} view */
export function diagnosis({ diagnosis: { summary, findings, waiting }, state, now }) {
  const isWell = state === "running" || state === "finished";
  const tone = findings.length ? "warn" : isWell ? "good" : "info";
  const lead = h("h2", null, prose(summary));
  return h(
    "section.card.diagnosis",
    { "aria-label": "Diagnosis" },
    h("div.line", { class: state === "failed" ? "bad" : tone }, icon(tone), lead),
    findings.map((each) => finding(each, now)),
    waiting.map(({ step, text }) =>
      h("div.line.waiting", { key: step }, icon("clock"), h("p", null, prose(text))),
    ),
  );
}

/** @param {Finding} finding @param {number} now */
function finding({ cause, step, since, text, remedy }, now) {
  const where = [step && `in ${step}`, since && `since ${moment(Date.parse(since), now)} UTC`];
  const note = h("span.quiet", null, where.filter(Boolean).join(", "));
  return h(
    "div.finding",
    { key: `${cause} ${step}`, class: cause === "failed" ? "bad" : "warn" },
    h("div.finding-head", null, h("h3", null, causeName(cause)), note),
    h("p", null, prose(text)),
    h("p", null, h("strong", null, "What to do: "), prose(remedy)),
  );
}
