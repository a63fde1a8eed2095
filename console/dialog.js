// A modal form that sends one command, and stays open to show a refusal. If it is closed before
// the answer comes, the page shows that.

import { Failure } from "./api.js";
import { h, render } from "./dom.js";
import { OPTIONS, namesOption } from "./options.js";
import { outcomes } from "./outcomes.js";
import { button, failureNotice } from "./parts.js";

/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Form
 * @property {string} title
 * @property {string} verb
 * @property {() => Child} body
 * @property {() => { job: string, what: string }} subject
 * @property {() => Promise<string[]>} submit It gives what to tell the user.
 */

export class Dialog {
  #element = document.createElement("dialog");
  /** @type {Failure | null} */
  #failure = null;
  #underWay = 0;

  /** @param {Form} form */
  constructor(form) {
    this.form = form;
    this.#element.setAttribute("aria-label", form.title);
    this.#element.onclose = () => {
      if (!this.isOpen) this.#element.remove();
      outcomes.onChange();
    };
    this.open();
  }

  get isOpen() {
    return this.#element.open;
  }

  open() {
    document.body.append(this.#element);
    this.draw();
    this.#element.showModal();
    this.#showFailure();
  }

  /** Shows that `work` is under way, and then its failure if it has one. @param {() => Promise<void>} work */
  async attempt(work) {
    this.#failure = null;
    this.#underWay += 1;
    this.draw();
    try {
      await work();
    } catch (error) {
      this.#failure = Failure.of(error);
    }
    this.#underWay -= 1;
    this.draw();
    this.#showFailure();
  }

  #showFailure() {
    const advanced = this.#element.querySelector("details");
    const { message, remedy } = this.#failure ?? {};
    if (advanced && namesOption(`${message}\n${remedy}`)) advanced.open = true;
    this.#element.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }

  async #send() {
    /** @type {import("./outcomes.js").Outcome} */
    const outcome = { ...this.form.subject(), dialog: this };
    outcomes.begin(outcome);
    try {
      outcome.lines = await this.form.submit();
      this.#element.close();
    } catch (error) {
      outcome.failure = Failure.of(error);
      if (this.isOpen) outcomes.keep((each) => each !== outcome);
      throw error;
    } finally {
      outcomes.onChange();
    }
  }

  draw() {
    const { title, verb, body } = this.form;
    const isBusy = this.#underWay > 0;
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (!isBusy) this.attempt(() => this.#send());
    };
    const foot = h(
      "div.dialog-foot",
      null,
      h("span.quiet", { role: "status" }, isBusy && "Waiting for the host…"),
      // A command that has been sent runs to its end.
      button(isBusy ? "Close" : "Cancel", () => this.#element.close()),
      h("button.primary", { "aria-disabled": isBusy }, verb),
    );
    const content = h("div.dialog-body", null, body(), failureNotice(this.#failure));
    render(this.#element, h("form", { onsubmit }, h("h2", null, title), content, foot));
  }
}

export function closeDialogs() {
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

/**
 * @param {string} label @param {string} help @param {(value: string) => void} change
 * @param {import("./dom.js").Props} [props]
 */
export function textField(label, help, change, props) {
  const oninput = (/** @type {any} */ event) => change(event.target.value);
  const input = h("input", {
    type: "text",
    autocomplete: "off",
    spellcheck: "false",
    oninput,
    ...props,
  });
  return h(
    "label.field",
    { key: label },
    h("span", null, label),
    input,
    help && h("span.help", null, help),
  );
}

/**
 * @param {string} label @param {(value: string) => void} change
 * @param {import("./dom.js").Props} props
 */
export function textArea(label, change, props) {
  const oninput = (/** @type {any} */ event) => change(event.target.value);
  const area = h("textarea", { spellcheck: "false", autocapitalize: "off", oninput, ...props });
  return h("label.field", { key: label }, h("span", null, label), area);
}

/** @param {string} label @param {string} help @param {(isChecked: boolean) => void} change */
export function checkbox(label, help, change) {
  const onchange = (/** @type {any} */ event) => change(event.target.checked);
  const words = h("span", null, label, h("span.help", null, help));
  return h("label.check", null, h("input", { type: "checkbox", onchange }), words);
}

/** @param {(steps: string[]) => void} change */
export function dropStateField(change) {
  const help = "Steps, and sinks as sinks.NAME, with commas between.";
  return textField(OPTIONS["--drop-state"], help, (value) =>
    change(value.split(/[\s,]+/).filter(Boolean)),
  );
}

/** @param {Child[]} fields */
export function advanced(...fields) {
  return h("details", null, h("summary", null, "Advanced"), h("div.fields", null, fields));
}
