// A job's shadow: its results beside the live version's, and the commands that promote or remove it.

import { ask, jobPath, query } from "./api.js";
import { Dialog, advanced, checkbox } from "./dialog.js";
import { h } from "./dom.js";
import { count, moment, plural } from "./format.js";
import { OPTIONS } from "./options.js";
import { button, card, failureNotice, loading, prose, table } from "./parts.js";
import { Poll } from "./poll.js";

/**
 * @typedef {{ field: string, old: string | null, new: string | null }} FieldDifference
 * @typedef {{ old: unknown, new: unknown, fields: FieldDifference[] }} Example
 * @typedef {{ same: number, changed: number, only_old: number, only_new: number, waiting: number,
 *   examples: Example[] }} SinkDiff
 * @typedef {{ name: string, version: number, sinks: Record<string, SinkDiff>,
 *   set_aside: Record<string, { old: number, new: number }>,
 *   shadow: { id: number, deployed_at: string, deployed_by: string, error: string | null } }} Diff
 */

/** @type {[string, string?][]} */
const COLUMNS = [["Sink"], ["Same"], ["Changed"], ["Only old"], ["Only new"], ["Waiting", "wide"]];

export class ShadowCard {
  /** @type {Poll<Diff> | null} */
  #poll = null;

  /** @param {string} name @param {string | null} tenant @param {() => void} draw @param {() => void} done */
  constructor(name, tenant, draw, done) {
    this.name = name;
    this.tenant = tenant;
    this.draw = draw;
    this.done = done;
  }

  /** @param {import("./shapes.js").View} view @param {boolean} mayDeploy */
  sketch(view, mayDeploy) {
    if (!view.has_shadow) return this.close();
    const path = `${jobPath(this.name)}/diff${query({ tenant: this.tenant, wait: "false" })}`;
    this.#poll ??= new Poll(1000, () => ask("GET", path), this.draw);
    const { answer: diff, failure } = this.#poll;
    if (!diff) return card("Shadow", null, failureNotice(failure) ?? loading());
    const { deployed_at, deployed_by, error } = diff.shadow;
    const tools = mayDeploy && [
      button("Remove", () => this.#openRemove()),
      !error && button("Promote", () => this.#openPromote(diff), { class: "primary" }),
    ];
    const since = `Beside version ${diff.version} since ${moment(Date.parse(deployed_at))} UTC, by ${deployed_by}.`;
    const lead = "the shadow has failed, and the live version goes on";
    return card(
      "Shadow",
      tools,
      h(
        "div.shadow-summary",
        null,
        error && failureNotice({ message: error }, null, { lead }),
        h("p", null, h("strong", null, verdict(diff)), " ", h("span.quiet", null, since)),
        setAside(diff).map((line) => h("p", null, prose(line))),
      ),
      table(COLUMNS, Object.entries(diff.sinks).map(row)),
      Object.entries(diff.sinks).map(([sink, { examples }]) =>
        examples.map((example) => sideBySide(sink, example)),
      ),
    );
  }

  close() {
    this.#poll?.stop();
    this.#poll = null;
    return null;
  }

  /** @param {Diff} diff */
  #openPromote(diff) {
    const { name, tenant } = this;
    // The host refuses if another shadow has taken the place of the one that is shown.
    const flags = { tenant, shadow: String(diff.shadow.id), allow_repeats: "" };
    const help = "Windows that only the old version has closed fire again.";
    const allow = (/** @type {boolean} */ on) => (flags.allow_repeats = on ? "true" : "");
    return new Dialog({
      title: `Promote the shadow of ${name}?`,
      verb: "Promote",
      body: () => [
        h("p", null, `It replaces version ${diff.version}, with its own state. ${verdict(diff)}`),
        advanced(checkbox(OPTIONS["--allow-repeats"], help, allow)),
      ],
      subject: () => ({ job: name, what: `the promotion of \`${name}\`` }),
      submit: async () => {
        const status = await ask("POST", `${jobPath(name)}/promote${query(flags)}`).finally(
          this.done,
        );
        return [
          `The shadow is now version ${status.version} of \`${name}\`.`,
          ...(status.notes ?? []),
        ];
      },
    });
  }

  #openRemove() {
    const { name, tenant } = this;
    return new Dialog({
      title: `Remove the shadow of ${name}?`,
      verb: "Remove",
      body: () => h("p", null, "Its state and its diff are deleted. The live version goes on."),
      subject: () => ({ job: name, what: `the removal of the shadow of \`${name}\`` }),
      submit: async () => {
        await ask("DELETE", `${jobPath(name)}/shadow${query({ tenant })}`).finally(this.done);
        return [`Removed the shadow of \`${name}\`.`];
      },
    });
  }
}

/** @param {Diff} diff */
function verdict(diff) {
  const sinks = Object.values(diff.sinks);
  const sum = (/** @type {(sink: SinkDiff) => number} */ of) =>
    sinks.reduce((total, sink) => total + of(sink), 0);
  const differing = sum((sink) => sink.changed + sink.only_old + sink.only_new);
  const same = sum((sink) => sink.same);
  if (differing)
    return `${plural(differing, "difference")} in ${plural(differing + same, "result")}.`;
  return same ? `No differences in ${plural(same, "result")}.` : "No results to compare yet.";
}

/** @param {Diff} diff */
function setAside({ set_aside }) {
  return Object.entries(set_aside)
    .filter(([, counts]) => counts.old !== counts.new)
    .map(
      ([output, counts]) =>
        `\`${output}\` has ${plural(counts.old, "record")} of the old version, and ${count(counts.new)} of the new.`,
    );
}

/** @param {[string, SinkDiff]} entry */
function row([name, { same, changed, only_old, only_new, waiting }]) {
  const cells = [same, changed, only_old, only_new].map((value) => h("td", null, count(value)));
  const head = h("th", { scope: "row" }, name);
  return h("tr", { key: name }, head, cells, h("td.wide", null, count(waiting)));
}

/** @param {string} sink @param {Example} example */
function sideBySide(sink, example) {
  const kind = example.fields.length ? "changed" : example.old === null ? "only new" : "only old";
  /** @param {"old" | "new"} side @param {string} title */
  function column(side, title) {
    const fields = example.fields.filter(({ field }) => field);
    const isMissing = example[side] === null && kind !== "changed";
    return h(
      "div",
      null,
      h("span.quiet", null, title),
      isMissing ? h("p.quiet", null, "No result") : h("pre", null, JSON.stringify(example[side])),
      fields.map((each) =>
        h("pre", null, h("mark", null, `${each.field}: ${each[side] ?? "missing"}`)),
      ),
    );
  }
  const caption = h("figcaption", null, h("code", null, sink), ` ${kind}`);
  return h("figure.side-by-side", null, caption, column("old", "Live"), column("new", "Shadow"));
}
