// How commands have ended. The notices outlast the dialog and the page that a command came from.

import { h } from "./dom.js";
import { button, failureNotice, icon, sentence } from "./parts.js";

/** @import { Failure } from "./api.js" */

/**
 * One command. It is under way until it has `lines` or a `failure`.
 * @typedef {object} Outcome
 * @property {string} job
 * @property {string} what Such as "the deploy of `visits`".
 * @property {{ isOpen: boolean, open: () => void }} dialog While it is open, it shows all this itself.
 * @property {string[]} [lines]
 * @property {Failure} [failure]
 */

/** @type {Outcome[]} */
let all = [];

export const outcomes = {
  /** Called when there is something new to show. @type {() => void} */
  onChange: () => {},

  /** A new command makes the notices of those that have ended stale. @param {Outcome} outcome */
  begin(outcome) {
    all = [...all.filter(({ lines, failure }) => !lines && !failure), outcome];
    outcomes.onChange();
  },

  /** @param {(outcome: Outcome) => boolean} isKept */
  keep(isKept) {
    all = all.filter(isKept);
    outcomes.onChange();
  },

  sketch: () => all.filter(({ dialog }) => !dialog.isOpen).map(notice),
};

/** @param {Outcome} outcome */
function notice(outcome) {
  const { what, dialog, lines, failure } = outcome;
  const forget = () => outcomes.keep((each) => each !== outcome);
  const dismiss = button("Dismiss", forget, { class: "plain" });
  if (failure) {
    const reopen = button("Open the form again", () => (dialog.open(), forget()));
    return failureNotice(failure, null, {
      lead: `${what} has failed`,
      tools: h("div.tools", null, reopen, dismiss),
    });
  }
  const words = (lines ?? [`waiting for ${what}`]).map((line) => h("p", null, sentence(line)));
  const content = [icon(lines ? "good" : "clock"), h("div", null, words), lines && dismiss];
  return h("div.notice", { role: "status", class: lines ? "good" : "info" }, content);
}
