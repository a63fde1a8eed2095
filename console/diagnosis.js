// The answer to "why has my window not fired?": what is wrong, and then what is waiting.

import { h } from "./dom.js";
import { date, moment } from "./format.js";
import { namesOption, withOptions } from "./options.js";
import { capital, causeName, icon, prose } from "./parts.js";

/** @import { Finding, View } from "./shapes.js" */

const TIME = /(\d{4}-\d\d-\d\dT[\d:.]+Z)/;
/** Their texts must stay as they are. */
const QUOTE_RECORDS = new Set(["failed", "bad_records"]);
const WHERE_OPTIONS_ARE = " The options above are under “Advanced” in “Deploy a new version”.";

/** @param {View} view @param {boolean} [isReadOnly] */
export function diagnosis(view, isReadOnly) {
  const { state, now } = view;
  const { summary, findings, waiting } = view.diagnosis;
  const isWell = state === "running" || state === "finished";
  const tone = findings.length ? "warn" : isWell ? "good" : "info";
  const lead = h("h2", null, withTimes(summary, now));
  return h(
    "section.card.diagnosis",
    { "aria-label": "Diagnosis" },
    h("div.line", { class: state === "failed" ? "bad" : tone }, icon(tone), lead),
    findings.map((each) => finding(each, view)),
    isReadOnly &&
      (findings.length > 0 || state === "stopped") &&
      h("p.quiet", null, prose("This token only looks. The buttons need the scope `deploy`.")),
    waiting.map(({ step, text }) =>
      h("div.line.waiting", { key: step }, icon("clock"), h("p", null, withTimes(text, now))),
    ),
  );
}

/** @param {Finding} finding @param {View} view */
function finding({ cause, step, since, text, remedy }, { now, versions }) {
  // Under `run`, the flags that an error names are the ones to use.
  const hasOptions = cause === "failed" && versions.length > 0 && namesOption(text);
  const said = hasOptions ? withOptions(text) : text;
  const where = [
    step && `in \`${step}\``,
    since && !text.includes(since) && `since ${moment(Date.parse(since), now)} UTC`,
  ];
  const note = h("span.quiet", null, prose(where.filter(Boolean).join(", ")));
  return h(
    "div.finding",
    { key: `${cause} ${step}`, class: cause === "failed" ? "bad" : "warn" },
    h("div.finding-head", null, h("h3", null, causeName(cause)), note),
    h("p", null, QUOTE_RECORDS.has(cause) ? prose(capital(said)) : withTimes(text, now)),
    h("p", null, h("strong", null, "What to do: "), prose(remedy), hasOptions && WHERE_OPTIONS_ARE),
  );
}

/**
 * Like `prose`, and gives a time its date only where the day changes.
 * @param {string} text @param {number} now
 */
function withTimes(text, now) {
  let day = date(now);
  let zone = " UTC";
  /** @param {string} datetime */
  function time(datetime) {
    const [itsDay, clock] = datetime.slice(0, -1).split("T");
    const words = `${itsDay === day ? "" : `${itsDay} `}${clock}${zone}`;
    [day, zone] = [itsDay, ""];
    return h("time", { datetime, title: datetime }, words);
  }
  return prose(text).map((part) =>
    typeof part === "string"
      ? part.split(TIME).map((each, index) => (index % 2 ? time(each) : each))
      : part,
  );
}
