// For the administrator: what each tenant uses, against its ceilings.

import { ask } from "./api.js";
import { h } from "./dom.js";
import { SECOND, bytes, count, duration, plural } from "./format.js";
import { empty, failureNotice, heading, loading } from "./parts.js";
import { Poll } from "./poll.js";
import { jobsLink } from "./routes.js";

/** @import { Tenant } from "./shapes.js" */

const NEARLY_FULL = 0.75;
const HELP =
  "`plimsoll tenant add NAME` adds one, and prints its first token. " +
  "The administrator's own jobs have no ceilings.";

/** @param {() => void} draw @returns {import("./routes.js").Page} */
export function tenantsPage(draw) {
  /** @type {Poll<{ tenants: Tenant[] }>} */
  const poll = new Poll(2000, () => ask("GET", "v1/tenants"), draw);
  function sketch() {
    const tenants = poll.answer?.tenants;
    return [
      heading("Tenants"),
      failureNotice(poll.failure, tenants && "This is the last that it said."),
      tenants ? tenants.map(tenantCard) : !poll.failure && loading(),
      tenants?.length === 0 && h("div.card", null, empty("No tenants yet", HELP)),
    ];
  }
  return { title: "Tenants", sketch, close: () => poll.stop() };
}

/** @param {Tenant} tenant */
function tenantCard({ name, settings, usage, tokens }) {
  const facts = [
    `CPU share ${settings.cpu_share}`,
    `${duration(usage.cpu_seconds * SECOND)} of CPU used`,
    plural(tokens.length, "token"),
  ];
  const title = h("h2", null, h("a", { href: jobsLink(name) }, name));
  return h(
    "section.card",
    { key: name, "aria-label": name },
    h("div.card-head", null, title, h("span.quiet", null, facts.join(" · "))),
    h(
      "dl.uses",
      null,
      use("Jobs", usage.jobs, settings.max_jobs, count),
      use("Workers", usage.workers, settings.max_workers, count),
      use("Memory", usage.memory_bytes, settings.max_memory_bytes, bytes),
      use("State", usage.state_bytes, settings.max_state_bytes, bytes),
      use("Disk", usage.disk_bytes, settings.max_disk_bytes, bytes),
    ),
  );
}

/** @param {string} name @param {number} used @param {number} ceiling @param {(value: number) => string} format */
function use(name, used, ceiling, format) {
  const share = used >= ceiling ? 1 : used / ceiling;
  const tone = share === 1 ? "bad" : share >= NEARLY_FULL && "warn";
  const meter = h("div.meter", { class: tone, vars: { share } });
  const figure = [h("strong", null, format(used)), h("span.quiet", null, ` of ${format(ceiling)}`)];
  return h("div", null, h("dt", null, name), h("dd", null, figure, meter));
}
