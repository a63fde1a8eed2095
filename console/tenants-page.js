// For the administrator: what each tenant uses, against its ceilings.

import { ask } from "./api.js";
import { uses } from "./ceilings.js";
import { h } from "./dom.js";
import { SECOND, duration, plural } from "./format.js";
import { empty, failureNotice, heading, loading } from "./parts.js";
import { Poll } from "./poll.js";
import { jobsLink } from "./routes.js";

/** @import { Tenant } from "./shapes.js" */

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
function tenantCard({ name, settings, usage, ceilings, tokens }) {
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
    uses(ceilings),
  );
}
