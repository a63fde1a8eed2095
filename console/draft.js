// A deploy in the making: its text and its files, what they need, and how they are sent.

import { Failure, ask, jobPath, query } from "./api.js";
import { baseName } from "./format.js";

/** @import { JobStatus, JobSummary, Needs } from "./shapes.js" */

const NAME = /^\w[\w.-]{0,63}$/;

/** @param {string} cause @param {string} remedy */
const refusal = (cause, remedy) => new Failure(0, { cause, remedy });

/** A browser reads no file that has changed since it was chosen. @param {File} file */
const changed = (file) => () => {
  throw refusal(`\`${file.name}\` has changed since you chose it`, "choose it again");
};

export class Draft {
  text = "";
  /** @type {Needs} */
  needs = { name: null, components: [], variables: [] };
  /** @type {Map<string, string>} */
  variables = new Map();
  /** Files that were picked for one component, by its path. @type {Map<string, File>} */
  assigned = new Map();
  /** @type {{ fresh?: boolean, reset_watermarks?: boolean, allow_repeats?: boolean, drop_state?: string[], folder?: string }} */
  flags = {};
  isShadow = false;
  /** Where the text came from, until the user edits it. @type {File | null} */
  #picked = null;
  /** The name of that file. Without it, the host tells the language from the text. @type {string | undefined} */
  #file;
  /** Of the last file that was picked. */
  #stem = "";
  /** By their names. @type {Map<string, File>} */
  #modules = new Map();
  /** The name that was last looked up, and the job that has it. @type {{ name: string, job: JobStatus | null } | null} */
  #found = null;

  /** @param {string | null} tenant @param {string | null} name Without it, the job file says. */
  constructor(tenant, name) {
    this.tenant = tenant;
    this.whose = query({ tenant });
    this.givenName = name;
  }

  get name() {
    return this.givenName ?? this.needs.name ?? this.#stem;
  }

  /** The job that it would replace: `null` if there is none, and `undefined` until that is known. */
  get current() {
    return this.#found?.name === this.name ? this.#found.job : undefined;
  }

  /** Starts from the text of the job's present version. */
  async loadCurrent() {
    await this.#lookUp();
    const route = `console/text${query({ name: this.name, tenant: this.tenant })}`;
    const { job, file } = await ask("GET", route);
    if (!this.text) [this.text, this.#file] = [job, file];
    await this.inspect();
  }

  /** @param {string} text */
  edit(text) {
    [this.text, this.#picked, this.#file] = [text, null, undefined];
  }

  /** @param {File[]} files */
  async add(files) {
    const isModule = (/** @type {File} */ file) => /\.wasm$/i.test(file.name);
    for (const file of files.filter(isModule)) {
      this.#modules.set(file.name, file);
      for (const [path, earlier] of this.assigned) {
        if ([earlier.name, baseName(path)].includes(file.name)) this.assigned.set(path, file);
      }
    }
    const [picked, another] = files.filter((file) => !isModule(file));
    if (another) throw refusal("there is more than one job file", "choose one");
    if (!picked) return;
    [this.#picked, this.#file] = [picked, picked.name];
    this.#stem = picked.name.replace(/\.[^.]*$/, "");
    await this.#readAgain();
    await this.inspect();
  }

  /** Finds what the text needs, and which job it would replace. */
  async inspect() {
    await this.#findNeeds();
    if (this.current === undefined) await this.#lookUp();
  }

  async #readAgain() {
    if (this.#picked) this.text = await this.#picked.text().catch(changed(this.#picked));
  }

  async #findNeeds() {
    const job = this.text;
    const needs = await ask("POST", "console/references", { job, file: this.#file ?? "" });
    if (job === this.text) this.needs = needs;
  }

  async #lookUp() {
    const name = this.name;
    if (!NAME.test(name)) return;
    /** @type {{ jobs: JobSummary[] }} */
    const { jobs } = await ask("GET", `v1/jobs${this.whose}`);
    const exists = jobs.some((job) => job.name === name);
    const job = exists ? await ask("GET", jobPath(name) + this.whose) : null;
    if (name === this.name) this.#found = { name, job };
  }

  /** A file to upload, or else the current version's digest. @param {string} path @returns {File | string | undefined} */
  component(path) {
    const filled = path.replace(/\$\{(\w+)\}/g, (whole, name) => this.variables.get(name) || whole);
    const kept = new Map(Object.entries(this.current?.components ?? {}));
    return this.assigned.get(path) ?? this.#modules.get(baseName(filled)) ?? kept.get(path);
  }

  /** It replaces only the version that the user was shown. @returns {Promise<JobStatus>} */
  async send() {
    const replaces = this.current?.version ?? 0;
    await this.#readAgain();
    if (!this.text.trim()) throw refusal("there is no job", "choose its file, or paste its text");
    await this.#findNeeds();
    const { name, text: job, needs } = this;
    if (!NAME.test(name)) {
      throw refusal(
        name ? `\`${name}\` cannot be a job's name` : "the job has no name",
        "give it one of up to 64 letters, digits, `_`, `-` and `.` that starts with a letter or a digit",
      );
    }
    const unset = needs.variables.find((variable) => !this.variables.get(variable));
    if (unset) throw refusal(`\`${unset}\` has no value`, "give it one under “Variables”");
    const components = [];
    for (const path of needs.components) {
      const found = this.component(path);
      if (!found) throw refusal(`\`${path}\` is missing`, "choose its file");
      components.push([path, found instanceof File ? await this.#upload(found) : found]);
    }
    const variables = needs.variables.map((variable) => [variable, this.variables.get(variable)]);
    const deployment = {
      job,
      file: this.#file,
      components: Object.fromEntries(components),
      variables: Object.fromEntries(variables),
      replaces,
      ...this.flags,
      folder: this.flags.folder?.trim() || undefined,
    };
    const path = jobPath(name) + (this.isShadow ? "/shadow" : "");
    return ask("PUT", path + this.whose, deployment).catch(async (error) => {
      if (Failure.of(error).status === 409) await this.#lookUp();
      throw error;
    });
  }

  /** @param {File} file */
  async #upload(file) {
    if (!isSecureContext) {
      throw new Failure(0, {
        cause: "a browser computes a component's SHA-256 only over HTTPS or on localhost",
        remedy: "open the console that way, or use `plimsoll deploy`",
      });
    }
    const content = await file.arrayBuffer().catch(changed(file));
    const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
    const digest = Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
    await ask("PUT", `v1/components/${digest}${this.whose}`, content);
    return digest;
  }
}
