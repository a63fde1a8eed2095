// Start, stop, roll back and post records, each from a dialog.

import { ask, jobPath, query } from "./api.js";
import { Dialog, advanced, checkbox, dropStateField, textArea } from "./dialog.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { OPTIONS } from "./options.js";
import { chooser } from "./parts.js";

/** @import { JobStatus, View } from "./shapes.js" */
/** @typedef {(view: View, tenant: string | null, done: () => void) => Dialog} Command */

/**
 * Returns the host's notes.
 * @param {View} view @param {string} verb @param {Parameters<typeof query>[0]} flags @param {() => void} done
 */
async function send(view, verb, flags, done) {
  /** @type {JobStatus} */
  const status = await ask("POST", `${jobPath(view.name)}/${verb}${query(flags)}`).finally(done);
  return status.notes ?? [];
}

/** @param {View} view @param {string} noun */
const subject =
  ({ name }, noun) =>
  () => ({ job: name, what: `the ${noun} \`${name}\`` });

/** @type {Command} */
export function openStart(view, tenant, done) {
  const flags = { tenant, skip_record: "" };
  const help = "Tries it once more, and then treats it as bad.";
  return new Dialog({
    title: `Start ${view.name}?`,
    verb: "Start",
    body: () => [
      h("p", null, "It goes on from its last checkpoint."),
      view.can_skip &&
        checkbox(OPTIONS["--skip-record"], help, (on) => (flags.skip_record = on ? "true" : "")),
    ],
    subject: subject(view, "start of"),
    submit: async () => [`Started \`${view.name}\`.`, ...(await send(view, "start", flags, done))],
  });
}

/** @type {Command} */
export function openStop(view, tenant, done) {
  const flags = { tenant, drain: "" };
  const help = "Refuses posts, handles all that has come, and fires every open window.";
  return new Dialog({
    title: `Stop ${view.name}?`,
    verb: "Stop",
    body: () => [
      h(
        "p",
        null,
        "It takes a checkpoint and keeps its state. Posts are still accepted, and wait.",
      ),
      checkbox("Drain it first", help, (on) => (flags.drain = on ? "true" : "")),
    ],
    subject: subject(view, "stop of"),
    submit: async () => [
      `${flags.drain ? "Drained" : "Stopped"} \`${view.name}\`.`,
      ...(await send(view, "stop", flags, done)),
    ],
  });
}

/** @type {Command} */
export function openRollback(view, tenant, done) {
  const [current, earlier] = view.versions.map(({ number }) => number);
  const flags = { tenant, drop_state: "", to: String(earlier) };
  const effect =
    `Version ${earlier} is deployed again in place of version ${current}, under a new number. ` +
    "State carries over, except that of steps which it does not have.";
  return new Dialog({
    title: `Roll ${view.name} back to version ${earlier}?`,
    verb: "Roll back",
    body: () => [
      h("p", null, effect),
      advanced(dropStateField((steps) => (flags.drop_state = steps.join()))),
    ],
    subject: subject(view, "rollback of"),
    submit: async () => [
      `Rolled \`${view.name}\` back.`,
      ...(await send(view, "rollback", flags, done)),
    ],
  });
}

/** @type {Command} */
export function openPost(view, tenant, done) {
  const post = { source: view.http_sources[0], lines: "" };
  const props = { required: true, rows: 6, placeholder: "One JSON value on each line" };
  return new Dialog({
    title: `Post records to ${view.name}`,
    verb: "Post",
    body: () => [
      view.http_sources.length > 1 &&
        chooser("Source", view.http_sources, post.source, (source) => (post.source = source)),
      textArea("Records", (lines) => (post.lines = lines), props),
    ],
    subject: subject(view, "post to"),
    async submit() {
      const path = `${jobPath(view.name)}/sources/${encodeURIComponent(post.source)}`;
      const body = new TextEncoder().encode(post.lines).buffer;
      const { accepted } = await ask("POST", path + query({ tenant }), body).finally(done);
      return [`Posted ${plural(accepted, "record")} to \`${view.name}\`.`];
    },
  });
}
