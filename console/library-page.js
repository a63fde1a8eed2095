// What a tenant's jobs can name: the components in the library, and the tenant's secrets.

import { ask, query } from "./api.js";
import { Dialog, textField } from "./dialog.js";
import { h } from "./dom.js";
import { bytes, moment } from "./format.js";
import { button, card, empty, failureNotice, heading, loading, table } from "./parts.js";
import { Poll } from "./poll.js";
import { secretsCard } from "./secrets.js";

/** @import { LibraryEntry, Secret, Session } from "./shapes.js" */

const HELP = "A job names a published component as `library:NAME@VERSION`.";

/** @type {[string, string?][]} */
const COLUMNS = [
  ["Component"],
  ["Owner"],
  ["Kinds", "wide"],
  ["Size", "number"],
  ["SHA-256", "wide"],
  ["Published (UTC)", "wide"],
];

/**
 * @param {Session} session @param {string | null} tenant @param {() => void} draw
 * @returns {import("./routes.js").Page}
 */
export function libraryPage(session, tenant, draw) {
  async function load() {
    /** @type {[{ components: LibraryEntry[] }, { secrets: Secret[] }]} */
    const [{ components }, { secrets }] = await Promise.all([
      ask("GET", `v1/library${query({ tenant })}`),
      ask("GET", `v1/secrets${query({ tenant })}`),
    ]);
    return { components, secrets };
  }
  const poll = new Poll(5000, load, draw);
  const canChange = session.scope === "deploy";

  /** @param {LibraryEntry[]} components */
  const componentsCard = (components) =>
    card(
      "Components",
      canChange && button("Publish a component", () => openPublish(tenant, poll.refresh)),
      components.length ? table(COLUMNS, components.map(row)) : empty("No components yet", HELP),
    );

  function sketch() {
    const { answer, failure } = poll;
    return [
      heading("Library and secrets", tenant && h("span.quiet", null, `Tenant ${tenant}`)),
      failureNotice(failure, answer && "This is the last that it said."),
      answer && componentsCard(answer.components),
      answer && secretsCard(answer.secrets, tenant, canChange ? poll.refresh : null),
      !answer && !failure && loading(),
    ];
  }
  return { title: "Library and secrets", sketch, close: () => poll.stop() };
}

/** @param {LibraryEntry} entry */
function row({ name, version, owner, kinds, bytes: size, sha256, published_at }) {
  return h(
    "tr",
    { key: `${owner} ${name}@${version}` },
    h("th", { scope: "row" }, `${name}@${version}`),
    h("td.files", null, owner),
    h("td.wide", null, kinds.join(", ")),
    h("td.number", null, bytes(size)),
    h("td.wide.mono", { title: sha256 }, sha256.slice(0, 12)),
    h("td.wide", null, moment(Date.parse(published_at))),
  );
}

/** @param {string | null} tenant @param {() => void} done */
function openPublish(tenant, done) {
  /** @type {{ name: string, version: string, file?: File }} */
  const form = { name: "", version: "" };
  const required = { required: true };
  const onchange = (/** @type {any} */ event) => ([form.file] = event.target.files);
  const file = h("input", { type: "file", accept: ".wasm", onchange, ...required });
  const fullName = () => `\`${form.name}@${form.version}\``;
  return new Dialog({
    title: "Publish a component",
    verb: "Publish",
    body: () => [
      h("label.field", null, h("span", null, "File"), file),
      textField("Name", "", (name) => (form.name = name.trim()), required),
      textField(
        "Version",
        "It can never be changed.",
        (text) => (form.version = text.trim()),
        required,
      ),
    ],
    subject: () => ({ job: "", what: `the publication of ${fullName()}` }),
    async submit() {
      const path = ["v1/library", ...[form.name, form.version].map(encodeURIComponent)].join("/");
      const wasm = await form.file?.arrayBuffer();
      const { notes = [] } = await ask("PUT", path + query({ tenant }), wasm).finally(done);
      return [`Published ${fullName()}.`, ...notes];
    },
  });
}
