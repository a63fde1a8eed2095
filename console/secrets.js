// A tenant's secrets by name, and the forms that set and remove one. The host never sends a value.

import { Failure, ask, query } from "./api.js";
import { Dialog, textField } from "./dialog.js";
import { h } from "./dom.js";
import { moment } from "./format.js";
import { button, card, empty, prose, table } from "./parts.js";
import { jobLink } from "./routes.js";

/** @import { Secret, Uptake } from "./shapes.js" */

const HELP = "A job uses a secret as `${secret:NAME}`.";

/** @param {string} name @param {string | null} tenant */
const path = (name, tenant) => `v1/secrets/${encodeURIComponent(name)}${query({ tenant })}`;

/** @param {Secret[]} secrets @param {string | null} tenant @param {(() => void) | null} done Without it, there are no buttons. */
export function secretsCard(secrets, tenant, done) {
  /** @param {Secret} secret */
  function row({ name, set_at, set_by, used_by }) {
    const jobs = used_by.map((job) => h("a", { key: job, href: jobLink(job, tenant) }, job));
    const tools = done && [
      button("Change", () => openSet(name, tenant, done), { "aria-label": `Change ${name}` }),
      button("Remove", () => openRemove(name, tenant, done), { "aria-label": `Remove ${name}` }),
    ];
    return h(
      "tr",
      { key: name },
      h("th", { scope: "row" }, name),
      h("td.wide", null, moment(Date.parse(set_at))),
      h("td.wide", null, set_by),
      h(
        "td.files",
        null,
        jobs.length ? h("div.tags", null, jobs) : h("span.quiet", null, "No job"),
      ),
      tools && h("td", null, h("div.tools", null, tools)),
    );
  }
  /** @type {[string, string?][]} */
  const columns = [["Secret"], ["Set (UTC)", "wide"], ["By", "wide"], ["Used by"]];
  if (done) columns.push(["Actions"]);
  return card(
    "Secrets",
    done && button("Set a secret", () => openSet("", tenant, done)),
    secrets.length ? table(columns, secrets.map(row)) : empty("No secrets yet", HELP),
  );
}

/** @param {Uptake} uptake */
function inWords({ job, outcome }) {
  const how = outcome === "swapped" ? "runs with the new value" : "gets it when it starts";
  return `Job \`${job}\` ${how}.`;
}

/** @param {string} known Empty for a new secret. @param {string | null} tenant @param {() => void} done */
function openSet(known, tenant, done) {
  const form = { name: known, value: "" };
  const hidden = { type: "password", required: true, autocomplete: "new-password" };
  const help = "It is never shown again. Running jobs that use it are swapped to it at once.";
  return new Dialog({
    title: known ? `Change ${known}` : "Set a secret",
    verb: "Store",
    body: () => [
      !known && textField("Name", "", (name) => (form.name = name.trim()), { required: true }),
      textField("Value", help, (value) => (form.value = value), hidden),
    ],
    subject: () => ({ job: "", what: `the change of the secret \`${form.name}\`` }),
    async submit() {
      const value = new TextEncoder().encode(form.value).buffer;
      /** @type {{ jobs: Uptake[] }} */
      const { jobs } = await ask("PUT", path(form.name, tenant), value).finally(done);
      const refused = jobs.filter(({ outcome }) => outcome === "refused");
      if (refused.length) {
        const why = refused.map(({ job, error }) => `\`${job}\`: ${error}`);
        const cause = ["it is stored, but these jobs run on with the old value", ...why].join("\n");
        throw new Failure(0, { cause });
      }
      return [`Stored \`${form.name}\`.`, ...jobs.map(inWords)];
    },
  });
}

/** @param {string} name @param {string | null} tenant @param {() => void} done */
function openRemove(name, tenant, done) {
  return new Dialog({
    title: `Remove ${name}?`,
    verb: "Remove",
    body: () => h("p", null, prose(`The value of \`${name}\` is deleted for good.`)),
    subject: () => ({ job: "", what: `the removal of the secret \`${name}\`` }),
    async submit() {
      await ask("DELETE", path(name, tenant)).finally(done);
      return [`Removed \`${name}\`.`];
    },
  });
}
