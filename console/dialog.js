// A modal form that sends one command, and stays open to show a refusal.

import { Failure } from "./api.js";
import { h, render } from "./dom.js";
import { button, failureNotice } from "./parts.js";

/** @import { Child } from "./dom.js" */

export class Dialog {
  #element = document.createElement("dialog");
  /** @type {Failure | null} */
  #failure = null;
  #underWay = 0;

  /** @param {{ title: string, verb: string, body: () => Child, submit: () => Promise<void> }} form */
  constructor(form) {
    this.form = form;
    this.#element.setAttribute("aria-label", form.title);
    this.#element.onclose = () => this.#element.remove();
    document.body.append(this.#element);
    this.draw();
    this.#element.showModal();
  }

  get isOpen() {
    return this.#element.open;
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
    this.#element.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }

  draw() {
    const { title, verb, body, submit } = this.form;
    const isBusy = this.#underWay > 0;
    const close = () => this.#element.close();
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      if (!isBusy) this.attempt(() => submit().then(close));
    };
    const foot = h(
      "div.dialog-foot",
      null,
      h("span.quiet", { role: "status" }, isBusy && "Waiting for the host…"),
      // A command that has been sent runs to its end.
      button(isBusy ? "Close" : "Cancel", close),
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

/** @param {string} label @param {string} help @param {(isChecked: boolean) => void} change */
export function checkbox(label, help, change) {
  const onchange = (/** @type {any} */ event) => change(event.target.checked);
  const words = h("span", null, label, h("span.help", null, help));
  return h("label.check", null, h("input", { type: "checkbox", onchange }), words);
}

/** @param {(steps: string[]) => void} change */
export function dropStateField(change) {
  const help = "Steps, and sinks as sinks.NAME, with commas between.";
  return textField("Drop the state of", help, (value) =>
    change(value.split(/[\s,]+/).filter(Boolean)),
  );
}

/** @param {Child[]} fields */
export function advanced(...fields) {
  return h("details", null, h("summary", null, "Advanced"), h("div.fields", null, fields));
}
