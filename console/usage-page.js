// What each tenant and each of its jobs has used, by day.

import { ask, query } from "./api.js";
import { h } from "./dom.js";
import { bytes, count, precise } from "./format.js";
import { card, chooser, failureNotice, heading, loading, table } from "./parts.js";
import { Poll } from "./poll.js";

/** @import { Amounts, DayUsage } from "./shapes.js" */

const SPANS = ["7", "31", "92", "400"];

/** Of one day's jobs, those that have used the most CPU time. */
const MOST_JOBS = 20;

/** @type {[string, string?][]} */
const COLUMNS = [
  ["Day (UTC)"],
  ["CPU seconds", "number"],
  ["Read", "number"],
  ["Written", "number wide"],
  ["Peak memory", "number wide"],
  ["Peak disk", "number wide"],
];

/** @param {string | null} tenant @param {() => void} draw @returns {import("./routes.js").Page} */
export function usagePage(tenant, draw) {
  let days = "31";
  /** @type {Poll<{ days: DayUsage[] }>} */
  const poll = new Poll(10_000, () => ask("GET", `v1/usage/days${query({ days, tenant })}`), draw);
  const choose = (/** @type {string} */ span) => {
    days = span;
    poll.refresh();
  };
  function sketch() {
    const all = poll.answer?.days;
    const tenants = [...new Set(all?.map((day) => day.tenant))].toSorted();
    return [
      heading("Usage", h("div.tools", null, chooser("Days", SPANS, days, choose))),
      failureNotice(poll.failure, all && "This is the last that it said."),
      all
        ? tenants.map((name) =>
            tenantCard(
              name,
              all.filter((day) => day.tenant === name),
            ),
          )
        : !poll.failure && loading(),
    ];
  }
  return { title: "Usage", sketch, close: () => poll.stop() };
}

/** @param {string} name @param {DayUsage[]} days */
function tenantCard(name, days) {
  const most = Math.max(...days.map((day) => day.cpu_seconds), Number.MIN_VALUE);
  const rows = days.toReversed().flatMap((day, index) => {
    const jobs = day.jobs.toSorted((a, b) => b.cpu_seconds - a.cpu_seconds);
    // Only the newest week has rows for its jobs, as a year of those would be thousands.
    const shown = jobs.slice(0, index < 7 ? MOST_JOBS : 0);
    const more =
      shown.length > 0 && jobs.length > shown.length
        ? ` (${shown.length} of ${jobs.length} jobs)`
        : "";
    const meter = h("div.meter", { vars: { share: day.cpu_seconds / most } });
    return [
      row("tr.day", day.day, [day.day + more, meter], day),
      ...shown.map((job) => row("tr", `${day.day} ${job.job}`, job.job, job)),
    ];
  });
  const cpu = days.reduce((sum, day) => sum + day.cpu_seconds, 0);
  const read = days.reduce((sum, day) => sum + day.records_read, 0);
  const totals = h("span.quiet", null, `${precise(cpu)} CPU seconds · ${count(read)} read`);
  return card(name, totals, h("div.usage", null, table(COLUMNS, rows)));
}

/** @param {string} selector @param {string} key @param {import("./dom.js").Child} title @param {Amounts} used */
function row(selector, key, title, used) {
  const wide = [count(used.records_written), bytes(used.memory_bytes), bytes(used.disk_bytes)];
  return h(
    selector,
    { key },
    h("th", { scope: "row" }, title),
    h("td.number", null, used.cpu_seconds.toFixed(2)),
    h("td.number", null, count(used.records_read)),
    wide.map((text) => h("td.number.wide", null, text)),
  );
}
