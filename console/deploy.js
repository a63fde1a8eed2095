// The form that deploys a job by upload.

import { Dialog, advanced, checkbox, dropStateField, textField } from "./dialog.js";
import { h } from "./dom.js";
import { Draft } from "./draft.js";
import { bytes } from "./format.js";
import { icon, prose } from "./parts.js";

/** @import { JobStatus, Needs, Session } from "./shapes.js" */

/**
 * @param {{ session: Session, tenant: string | null, name: string | null }} target
 * @param {(status: JobStatus) => void} done
 */
export function openDeploy({ session, tenant, name }, done) {
  const draft = new Draft(tenant, name);
  const dialog = new Dialog({
    title: name
      ? `Deploy a new version of ${name}`
      : `Deploy a job${tenant ? ` for ${tenant}` : ""}`,
    verb: "Deploy",
    body: () => [
      dropZone(),
      draft.source && details(draft.source),
      flagFields(draft.flags, session.is_admin && !tenant),
    ],
    async submit() {
      const status = await draft.send();
      if (dialog.isOpen) done(status);
    },
  });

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

  /** @param {{ file: string, needs: Needs }} source */
  function details({ file, needs }) {
    const effect = draft.current
      ? `\`${file}\` replaces version ${draft.current.version} of \`${draft.name}\`.`
      : `\`${file}\` starts a new job, \`${draft.name}\`.`;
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
      h("p", null, prose(effect)),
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

/** @param {Draft["flags"]} flags @param {boolean} hasFolder */
function flagFields(flags, hasFolder) {
  return advanced(
    checkbox("Start fresh", "Deletes all state, and starts over.", (on) => (flags.fresh = on)),
    checkbox(
      "Reset watermarks",
      "Keeps all state, and lets time start over.",
      (on) => (flags.reset_watermarks = on),
    ),
    checkbox(
      "Allow repeats",
      "Goes on although a sink has published results that will be made again.",
      (on) => (flags.allow_repeats = on),
    ),
    dropStateField((steps) => (flags.drop_state = steps)),
    hasFolder &&
      textField(
        "Folder",
        "The absolute path on the host that the job's paths are relative to.",
        (value) => (flags.folder = value.trim() || undefined),
      ),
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
