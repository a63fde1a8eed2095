// Take a savepoint, delete one and rewind, each from a dialog.

import { ask, jobPath, query } from "./api.js";
import { Dialog, advanced, dropStateField, textField } from "./dialog.js";
import { h } from "./dom.js";
import { chooser, prose, sentence } from "./parts.js";

/**
 * @typedef {{ name: string, tenant: string | null, done: () => void }} JobTarget
 * @typedef {{ to: string, time: number, label: string, isSavepoint: boolean }} Point
 * @typedef {{ to: string, taken_at: string, sinks: { sink: string, words: string }[],
 *   notes: string[] }} Rewind
 */

/** @param {JobTarget} job @param {string} name */
const savepointPath = (job, name) =>
  `${jobPath(job.name)}/savepoints/${encodeURIComponent(name)}${query({ tenant: job.tenant })}`;

/** @param {JobTarget} job */
export function openTake(job) {
  let name = "";
  const help = "Letters, digits, and the signs _ - and . after the first.";
  const props = { required: true, maxlength: 64, pattern: "\\w[\\w.\\-]*" };
  return new Dialog({
    title: `Take a savepoint of ${job.name}`,
    verb: "Take it",
    body: () => [
      h("p", null, "The job runs on. Its state as of now is kept until you delete the savepoint."),
      textField("Name", help, (value) => (name = value), props),
    ],
    subject: () => ({ job: job.name, what: `the savepoint of \`${job.name}\`` }),
    async submit() {
      const { notes } = await ask("PUT", savepointPath(job, name)).finally(job.done);
      return [`Took the savepoint \`${name}\`.`, ...(notes ?? [])];
    },
  });
}

/** @param {JobTarget} job @param {string} name */
export function openDelete(job, name) {
  return new Dialog({
    title: `Delete the savepoint ${name}?`,
    verb: "Delete",
    body: () => h("p", null, "No job can go back to it afterwards. The job itself is not touched."),
    subject: () => ({ job: job.name, what: `the deletion of \`${name}\`` }),
    async submit() {
      await ask("DELETE", savepointPath(job, name)).finally(job.done);
      return [`Deleted the savepoint \`${name}\`.`];
    },
  });
}

/** @param {JobTarget} job @param {Point[]} points @param {Point} first */
export function openRewind(job, points, first) {
  const flags = { tenant: job.tenant, to: first.to, drop_state: "" };
  /** What the form shows, with the query that it is the answer to. @type {[string, Rewind] | null} */
  let shown = null;
  const send = (/** @type {string} */ dry_run) =>
    ask("POST", `${jobPath(job.name)}/rewind${query({ ...flags, dry_run })}`);
  async function preview() {
    const asked = query(flags);
    const plan = await send("true");
    if (asked === query(flags)) shown = [asked, plan];
  }
  const plan = () => (shown?.[0] === query(flags) ? shown[1] : null);
  function choose(/** @type {string} */ label) {
    flags.to = points.find((each) => each.label === label)?.to ?? flags.to;
    dialog.attempt(preview);
  }
  const labels = points.map((each) => each.label).toReversed();
  const dialog = new Dialog({
    title: `Rewind ${job.name}?`,
    verb: "Rewind",
    body: () => [
      h(
        "p",
        null,
        "It goes back to its state then, and handles the input since with today's code.",
      ),
      chooser("To", labels, points.find((each) => each.to === flags.to)?.label ?? "", choose),
      effects(plan()),
      advanced(dropStateField((steps) => ((flags.drop_state = steps.join()), dialog.draw()))),
    ],
    subject: () => ({ job: job.name, what: `the rewind of \`${job.name}\`` }),
    async submit() {
      // Nobody rewinds without having seen what that does.
      if (!plan()) {
        await preview();
        throw new Error("this is what the rewind would do; press Rewind again to go on");
      }
      const { taken_at } = await send("").finally(job.done);
      return [`Rewound \`${job.name}\` to ${taken_at}.`];
    },
  });
  dialog.attempt(preview);
  return dialog;
}

/** @param {Rewind | null} plan */
function effects(plan) {
  return (
    plan &&
    h(
      "ul.effects",
      { "aria-label": "What each sink gets again" },
      plan.sinks.map(({ sink, words }) =>
        h("li", null, h("strong", null, `Sink ${sink}: `), prose(`${words}.`)),
      ),
      plan.notes.map((note) => h("li", null, sentence(note))),
    )
  );
}
