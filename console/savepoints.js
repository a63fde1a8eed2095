// A job's savepoints and retained checkpoints, on a time line and in a table.

import { ask, jobPath, query } from "./api.js";
import { h } from "./dom.js";
import { bytes, moment, plural } from "./format.js";
import { button, card, failureNotice, icon, sentence, table } from "./parts.js";
import { Poll } from "./poll.js";
import { openDelete, openRewind, openTake } from "./savepoint-commands.js";

/** @import { JobTarget, Point } from "./savepoint-commands.js" */

/**
 * @typedef {{ checkpoint: number, taken_at: string, version: number | null, bytes: number,
 *   name?: string }} Kept
 * @typedef {{ version: number, state: string, ends_at: string, reason: string | null }} Trial
 * @typedef {{ savepoints: Kept[], checkpoints: Kept[], trial: Trial | null }} Past
 */

/** @type {[string, string?][]} */
const COLUMNS = [["Savepoint"], ["Taken (UTC)"], ["Version", "wide"], ["Size", "wide"]];

/** The tone and the words for each state of a trial. @type {Record<string, ["good" | "info" | "warn", string]>} */
const TRIALS = {
  running: ["info", "is on trial"],
  passed: ["good", "passed its trial"],
  reverting: ["warn", "failed its trial, and the job is going back"],
  reverted: ["warn", "failed its trial, and the job went back"],
  failed: ["warn", "failed its trial, and the job could not go back"],
  cancelled: ["info", "had its trial cancelled"],
};

export class SavepointsCard {
  /** It starts once the job is known to be there. @type {Poll<Past> | null} */
  #poll = null;

  /**
   * @param {string} name @param {string | null} tenant @param {() => void} draw
   * @param {() => void} refreshJob
   */
  constructor(name, tenant, draw, refreshJob) {
    this.draw = draw;
    /** @type {JobTarget} */
    this.job = { name, tenant, done: () => (this.#poll?.refresh(), refreshJob()) };
  }

  /** @returns {Promise<Past>} */
  async #load() {
    const [path, tenant] = [jobPath(this.job.name), query({ tenant: this.job.tenant })];
    const both = [`${path}/savepoints`, path].map((route) => ask("GET", route + tenant));
    const [list, { trial }] = await Promise.all(both);
    return { ...list, trial };
  }

  /** For the top of the page. */
  trialNotice() {
    const trial = this.#poll?.answer?.trial;
    if (!trial || !TRIALS[trial.state]) return null;
    const [tone, words] = TRIALS[trial.state];
    const until =
      trial.state === "running" ? ` until ${moment(Date.parse(trial.ends_at))} UTC` : "";
    const text = `version ${trial.version} ${words}${until}${trial.reason ? `: ${trial.reason}` : ""}`;
    return h(
      "div.notice",
      { class: tone },
      icon(tone),
      h("div", null, h("p", null, sentence(text))),
    );
  }

  /** @param {number} now @param {boolean} canChange @param {boolean} isReachable */
  sketch(now, canChange, isReachable) {
    this.#poll ??= new Poll(2000, () => this.#load(), this.draw);
    const { answer: past, failure } = this.#poll;
    if (!past) return failure && isReachable && card("Savepoints", null, failureNotice(failure));
    const points = [...past.checkpoints, ...past.savepoints].map(point);
    points.sort((a, b) => a.time - b.time);
    const rewind = canChange && ((/** @type {Point} */ to) => openRewind(this.job, points, to));
    const tools = rewind && [
      points.length > 0 && button("Rewind", () => rewind(points[points.length - 1])),
      button("Take a savepoint", () => openTake(this.job)),
    ];
    const rows = past.savepoints.toReversed().map((kept) => this.#row(kept, rewind));
    return card(
      "Savepoints",
      tools,
      points.length > 0 && timeLine(points, now, rewind),
      rows.length > 0 &&
        h(
          "div.savepoints",
          null,
          table(rewind ? [...COLUMNS, ["Actions", "number"]] : COLUMNS, rows),
        ),
    );
  }

  /** @param {Kept} kept @param {false | ((to: Point) => void)} rewind */
  #row(kept, rewind) {
    const name = kept.name ?? "";
    const action = (
      /** @type {string} */ verb,
      /** @type {string} */ label,
      /** @type {() => void} */ act,
    ) => button(verb, act, { class: "plain", "aria-label": label });
    return h(
      "tr",
      { key: name },
      h("th", { scope: "row" }, name),
      h("td", null, moment(Date.parse(kept.taken_at))),
      h("td.wide", null, kept.version),
      h("td.wide", null, bytes(kept.bytes)),
      rewind &&
        h(
          "td",
          null,
          h(
            "div.tools",
            null,
            action("Rewind", `Rewind to ${name}`, () => rewind(point(kept))),
            action("Delete", `Delete ${name}`, () => openDelete(this.job, name)),
          ),
        ),
    );
  }

  close() {
    this.#poll?.stop();
  }
}

/** @param {Kept} kept @returns {Point} */
function point({ checkpoint, taken_at, version, name }) {
  const time = Date.parse(taken_at);
  const what = name ? `savepoint ${name}` : `checkpoint ${checkpoint}`;
  const label = `${moment(time)}, version ${version}, ${what}`;
  return { to: name ?? `checkpoint:${checkpoint}`, time, label, isSavepoint: Boolean(name) };
}

/**
 * A click on a mark is a short cut. The form of the Rewind button has the same points.
 * @param {Point[]} points @param {number} now @param {false | ((to: Point) => void)} rewind
 */
function timeLine(points, now, rewind) {
  const start = points[0].time;
  const span = Math.max(now, points[points.length - 1].time, start + 1) - start;
  const savepoints = points.filter((each) => each.isSavepoint).length;
  const counts = [
    plural(points.length - savepoints, "checkpoint"),
    plural(savepoints, "savepoint"),
  ];
  const marks = points.map((each) =>
    h("span", {
      key: each.to,
      class: each.isSavepoint ? "savepoint" : "checkpoint",
      title: each.label,
      vars: { at: `${(100 * (each.time - start)) / span}%` },
      onclick: rewind ? () => rewind(each) : null,
    }),
  );
  const label = `${counts.join(" and ")} since ${moment(start)} UTC`;
  return h(
    "div.time-line",
    null,
    h("div.marks", { role: "img", "aria-label": label, class: rewind && "live" }, marks),
    h(
      "div.ends.quiet",
      null,
      h("span", null, moment(start, now)),
      h("span", null, counts.join(" · ")),
      h("span", null, "now"),
    ),
  );
}
