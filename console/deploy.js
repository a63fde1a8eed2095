// The form that deploys a job, from files or from pasted text.

import { Dialog, advanced, checkbox, dropStateField, textArea, textField } from "./dialog.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { bytes } from "./format.js";
import { OPTIONS } from "./options.js";
import { icon, prose } from "./parts.js";

/** @import { JobStatus, Session } from "./shapes.js" */

/** After this long without a key, the form finds what the text needs. */
const TYPING_PAUSE = 250;

const SHADOW_HELP = "It runs beside the live version, on the same records, and writes nothing.";

/**
 * @param {{ session: Session, tenant: string | null, name: string | null }} target
 * @param {(status: JobStatus, isOpen: boolean) => void} done
 */
export function openDeploy({ session, tenant, name }, done) {
  const draft = new Draft(tenant, name);
  let typing = 0;
  const dialog = new Dialog({
    title: name
      ? `Deploy a new version of ${name}`
      : `Deploy a job${tenant ? ` for ${tenant}` : ""}`,
    verb: "Deploy",
    body: () => [
      dropZone(),
      jobText(),
      !name && nameField(),
      session.is_admin && !tenant && folderField(),
      details(),
      name && checkbox("Try it as a shadow", SHADOW_HELP, tryAsShadow),
      flagFields(draft.flags),
    ],
    subject: () => ({
      job: draft.name,
      what: draft.name ? `the deploy of \`${draft.name}\`` : "the deploy",
    }),
    async submit() {
      const status = await draft.send();
      done(status, dialog.isOpen);
      const what = draft.isShadow ? "a shadow" : `version ${status.version}`;
      return [`Deployed ${what} of \`${status.name}\`.`, ...(status.notes ?? [])];
    },
  });
  if (name) dialog.attempt(() => draft.loadCurrent());

  /** @param {boolean} isShadow */
  function tryAsShadow(isShadow) {
    draft.isShadow = isShadow;
    dialog.draw();
  }

  function inspectSoon() {
    clearTimeout(typing);
    // A host that is away is reported when the form is sent.
    const inspect = () => draft.inspect().then(redraw, redraw);
    const redraw = () => dialog.draw();
    typing = setTimeout(inspect, TYPING_PAUSE);
    redraw();
  }

  function dropZone() {
    const add = (/** @type {File[]} */ files) => dialog.attempt(() => draft.add(files));
    return h(
      "label.drop",
      null,
      icon("upload"),
      h("strong", null, "Choose a job file and its components"),
      h("span.help", null, "Or drop them here: one .toml or .sql file, and any .wasm files."),
      fileInput({ accept: ".toml,.sql,.wasm", multiple: true }, add),
    );
  }

  function jobText() {
    const change = (/** @type {string} */ text) => {
      draft.edit(text);
      inspectSoon();
    };
    const placeholder = "Or paste a job here, in TOML or SQL";
    return textArea("Job text", change, { value: draft.text, rows: 9, placeholder });
  }

  function nameField() {
    const change = (/** @type {string} */ value) => {
      draft.givenName = value.trim();
      inspectSoon();
    };
    return textField("Name", "", change, { value: draft.name });
  }

  function folderField() {
    const help = "The job's relative paths start here, on the host's machine.";
    const usual = draft.current?.folder ?? session.folder ?? "";
    const change = (/** @type {string} */ value) => (draft.flags.folder = value);
    return textField("Folder", help, change, {
      value: draft.flags.folder ?? usual,
      placeholder: usual,
    });
  }

  function details() {
    const { current, needs } = draft;
    const effect = current
      ? `This ${draft.isShadow ? "runs beside" : "replaces"} version ${current.version} of \`${draft.name}\`.`
      : `This starts a new job, \`${draft.name}\`.`;
    const variables = needs.variables.map((variable) => {
      const change = (/** @type {string} */ value) => {
        draft.variables.set(variable, value);
        dialog.draw();
      };
      const value = draft.variables.get(variable) ?? "";
      return textField(variable, "", change, {
        type: "password",
        required: true,
        autocomplete: "new-password",
        value,
      });
    });
    return [
      current !== undefined && h("p", null, prose(effect)),
      group("Components", needs.components.map(component)),
      group("Variables", variables, "The host keeps their values, and never shows them again."),
    ];
  }

  /** @param {string} path */
  function component(path) {
    const found = draft.component(path);
    const status =
      found instanceof File
        ? h("span.help", null, `Uploads ${found.name}, ${bytes(found.size)}`)
        : found
          ? h("span.help", null, `Keeps the current one, ${found.slice(0, 12)}`)
          : h("span.help.missing", null, "Needs a file");
    const assign = (/** @type {File[]} */ [file]) => {
      draft.assigned.set(path, file);
      dialog.draw();
    };
    const input = fileInput({ accept: ".wasm", "aria-label": `Choose a file for ${path}` }, assign);
    const words = h("div", null, h("code", null, path), status);
    return h("div.component", { key: path }, words, h("label.button", null, "Choose", input));
  }
}

/** @param {Draft["flags"]} flags */
function flagFields(flags) {
  return advanced(
    checkbox(OPTIONS["--fresh"], "Deletes all state, and starts over.", (on) => (flags.fresh = on)),
    checkbox(
      OPTIONS["--reset-watermarks"],
      "Keeps all state, and lets time start over.",
      (on) => (flags.reset_watermarks = on),
    ),
    checkbox(
      OPTIONS["--allow-repeats"],
      "Goes on although a sink has published results that will be made again.",
      (on) => (flags.allow_repeats = on),
    ),
    dropStateField((steps) => (flags.drop_state = steps)),
  );
}

/** @param {string} title @param {import("./dom.js").Child[]} fields @param {string} [help] */
function group(title, fields, help) {
  const content = h("div.fields", null, fields, help && h("p.help", null, help));
  return fields.length > 0 && h("fieldset", null, h("legend", null, title), content);
}

/**
 * It lies unseen over its label, and so takes what is dropped there.
 * @param {import("./dom.js").Props} props @param {(files: File[]) => void} take
 */
function fileInput(props, take) {
  const onchange = (/** @type {any} */ { target }) => {
    const files = [...target.files];
    // So that the same file can be picked again once it is mended.
    target.value = "";
    if (files.length) take(files);
  };
  return h("input.unseen", { type: "file", onchange, ...props });
}
