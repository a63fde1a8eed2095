// Start, stop and roll back, each after a confirmation.

import { ask, jobPath, query } from "./api.js";
import { Dialog, advanced, checkbox, dropStateField } from "./dialog.js";
import { h } from "./dom.js";

/** @import { JobStatus, View } from "./shapes.js" */
/** @typedef {(view: View, tenant: string | null, done: (status: JobStatus, what: string) => void) => Dialog} Command */

/** @param {View} view @param {string} verb @param {Parameters<typeof query>[0]} flags */
const send = (view, verb, flags) => ask("POST", `${jobPath(view.name)}/${verb}${query(flags)}`);

/** @type {Command} */
export function openStart(view, tenant, done) {
  const flags = { tenant, skip_record: "" };
  const help = "Tries it once more, and then treats it as bad.";
  return new Dialog({
    title: `Start ${view.name}?`,
    verb: "Start",
    body: () => [
      h("p", null, "It goes on from its last checkpoint."),
      view.state === "failed" &&
        checkbox(
          "Skip the record that failed it",
          help,
          (on) => (flags.skip_record = on ? "true" : ""),
        ),
    ],
    submit: async () => done(await send(view, "start", flags), "Started."),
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
    submit: async () =>
      done(await send(view, "stop", flags), flags.drain ? "Drained." : "Stopped."),
  });
}

/** @type {Command} */
export function openRollback(view, tenant, done) {
  const flags = { tenant, drop_state: "" };
  const earlier = view.versions[1].number;
  const effect =
    `Version ${earlier} is deployed again, under a new number. ` +
    "State carries over, except that of steps which it does not have.";
  return new Dialog({
    title: `Roll ${view.name} back to version ${earlier}?`,
    verb: "Roll back",
    body: () => [
      h("p", null, effect),
      advanced(dropStateField((steps) => (flags.drop_state = steps.join()))),
    ],
    submit: async () =>
      done(await send(view, "rollback", flags), `Rolled back to version ${earlier}.`),
  });
}
